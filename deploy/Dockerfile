# From the root of the checkout:
#
#     docker build -f deploy/Dockerfile -t platescreen .
#     docker run --rm --gpus all --user "$(id -u)" -v "$PWD:/data" platescreen platescreen run plates -o out
#
# torch's Linux wheel carries its own CUDA libraries, so the host needs only a driver.
FROM python:3.12-slim
COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY screen /src/screen
COPY configs /src/configs
RUN python -m pip install --no-cache-dir --constraint /src/constraints.txt "/src[confocal,s3]" \
    && rm -r /src \
    && useradd --uid 1000 screener
USER 1000
ENV HOME=/tmp
WORKDIR /data
CMD ["platescreen", "--help"]
