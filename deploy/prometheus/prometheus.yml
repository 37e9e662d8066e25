global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: shotsift
    authorization:
      credentials_file: /run/secrets/shotsift_token
    # Compose's DNS gives an address for each replica.
    dns_sd_configs:
      - names: [segmenter, extractor, speech, screen-text, indexer, query, query-replica]
        type: A
        port: 8750
        refresh_interval: 15s
