# A genome-wide screen on Slurm. Start it with deploy/run.sbatch, or from a login node:
#
#     platescreen run /data/plates -o /data/results --config deploy/slurm.yaml
#
# docs/clusters.md shows how to size the two pools.
cluster:
  slurm:
    account: null           # sbatch's --account
    interface: null         # the network that the nodes share, such as ib0
    prologue: []            # such as ["module load cuda"]
    folder: ~/.platescreen  # logs and TLS keys; every node must see it
    gpu:                    # detects; leave this pool out to detect on the CPUs
      jobs: 1
      gres: gpu:1
      cores: 4
      memory_gb: 16
      minutes: 240
      partition: null
      directives: []        # such as ["--qos=long"]
    cpu:                    # measures and writes
      jobs: 2
      cores: 4
      minutes: 240
