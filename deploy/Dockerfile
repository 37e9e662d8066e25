# Build from the repository's root: docker build -f deploy/Dockerfile -t shotsift .
FROM python:3.11-slim

# Triton compiles its launchers with these, when it first runs on a GPU.
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev \
    && rm -r /var/lib/apt/lists/*

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
COPY pyproject.toml constraints.txt README.md /source/
COPY services /source/services
RUN pip install -c /source/constraints.txt /source && rm -r /source

# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --create-home shotsift \
    && install -d -o shotsift -g shotsift /data /models
ENV SHOTSIFT_DATA=/data HF_HOME=/models
USER 10001
ENTRYPOINT ["shotsift"]
