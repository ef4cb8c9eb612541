#!/usr/bin/env bash
# Keeps the client and its scheduler off the login node. They submit the workers as jobs of their own.
#
#     sbatch deploy/run.sbatch /data/plates -o /data/results --config deploy/slurm.yaml
#
# If this job is pre-empted and queued again, the run resumes.
#SBATCH --job-name=platescreen-client
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=12:00:00
#SBATCH --requeue
set -euo pipefail
exec platescreen run "$@"
