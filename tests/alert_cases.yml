# For promtool test rules.
rule_files: [../deploy/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'shotsift_last_shot_timestamp_seconds{channel="quiet"}', values: 0+0x5}
      - {series: 'shotsift_last_shot_timestamp_seconds{channel="busy"}', values: 0+60x30}
      - {series: 'shotsift_consumer_lag{group="extractor"}', values: 0+100x30}
      - {series: 'shotsift_consumer_lag{group="indexer"}', values: 9000-100x30}
      - {series: 'shotsift_dead_letters_total{service="indexer"}', values: 0+0x25 1+0x5}
      - {series: 'shotsift_dead_letters_total{service="extractor"}', values: 3+0x30}
      - {series: 'shotsift_reconnects_total{server="redis"}', values: 0+10x30}
      - {series: 'shotsift_reconnects_total{server="kafka"}', values: 4+0x30}
      - {series: shotsift_expired_messages_total, values: 0+0x25 7+0x5}
      - {series: 'shotsift_ready{service="indexer"}', values: 0+0x30}
      - {series: 'shotsift_ready{service="extractor"}', values: 1+0x30}
      - {series: 'shotsift_shed_shots_total{channel="busy"}', values: 0+1x30}
      - {series: 'shotsift_damaged_files{instance="a"}', values: 0+0x28 2+0x2}
      - {series: 'shotsift_damaged_files{instance="b"}', values: 0+0x30}
      - {series: shotsift_retention_held, values: 0+0x15 1+0x15}
      - {series: 'shotsift_shards_missing{instance="a"}', values: 0+0x26 2+0x4}
      - {series: 'shotsift_shards_missing{instance="b"}', values: 0+0x30}
      - {series: shotsift_partial_answers_total, values: 0+5x30}
    promql_expr_test:
      - expr: count by (alertname, channel, group, service, server) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="ServiceUnready", service="indexer"}', value: 1}
          - {labels: '{alertname="ServiceMissing", service="query"}', value: 1}
          - {labels: '{alertname="ShotsShed", channel="busy"}', value: 1}
          - {labels: '{alertname="ChannelSilent", channel="quiet"}', value: 1}
          - {labels: '{alertname="LagGrowing", group="extractor"}', value: 1}
          - {labels: '{alertname="DeadLetters", service="indexer"}', value: 1}
          - {labels: '{alertname="MessagesExpired"}', value: 1}
          - {labels: '{alertname="ServerUnreachable", server="redis"}', value: 1}
          - {labels: '{alertname="DamagedFiles"}', value: 1}
          - {labels: '{alertname="ShardsMissing"}', value: 1}
          - {labels: '{alertname="PartialAnswers"}', value: 1}
          - {labels: '{alertname="RetentionHeld"}', value: 1}
