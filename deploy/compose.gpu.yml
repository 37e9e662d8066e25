# Gives the GPU to the services that can use it:
# docker compose -f docker-compose.yml -f deploy/compose.gpu.yml up -d
x-gpu: &gpu
  deploy:
    resources:
      reservations:
        devices:
          - driver: nvidia
            count: 1
            capabilities: [gpu]

services:
  extractor: *gpu
  speech: *gpu
  query: *gpu
  query-replica: *gpu
