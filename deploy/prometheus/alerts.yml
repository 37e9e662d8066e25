groups:
  - name: shotsift
    rules:
      - alert: ChannelSilent
        # Over a day, so that it outlasts an indexer's restart and ends for a retired channel.
        expr: >
          time() - max by (channel) (
            max_over_time(shotsift_last_shot_timestamp_seconds{channel!=""}[1d])
          ) > 600
        labels: {severity: warning}
        annotations:
          summary: No shot of {{ $labels.channel }} has been stored for 10 minutes.

      - alert: LagGrowing
        expr: >
          max by (group) (shotsift_consumer_lag) > 500
          and deriv(max by (group) (shotsift_consumer_lag)[10m:30s]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The group {{ $labels.group }} is falling behind. Add replicas.

      - alert: DeadLetters
        # The second half catches those that came before a replica's first scrape.
        expr: >
          sum by (service) (increase(shotsift_dead_letters_total[15m])) > 0
          or sum by (service) (
            shotsift_dead_letters_total unless shotsift_dead_letters_total offset 15m
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.service }} has set messages aside. Run shotsift dead-letters.

      - alert: MessagesExpired
        expr: sum(shotsift_expired_messages_total) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted messages before they were read.

      - alert: ServerUnreachable
        expr: sum by (server) (rate(shotsift_reconnects_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The services cannot use {{ $labels.server }}. Their logs say why.

      - alert: ServiceUnready
        expr: min by (service) (shotsift_ready) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.service }} is not working. Its log says why.

      - alert: ServiceMissing
        expr: >
          absent(shotsift_ready{service="extractor"})
          or absent(shotsift_ready{service="indexer"})
          or absent(shotsift_ready{service="query"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.service }} is running.

      - alert: ShardsMissing
        # A replica's shards move within seconds of its death, so this is a replica out of reach.
        expr: max(shotsift_shards_missing) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Some shards cannot be reached. The query services' logs say why.

      - alert: PartialAnswers
        expr: sum(rate(shotsift_partial_answers_total[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Answers keep lacking shards. A query replica may be restarting again and again.

      - alert: ShotsShed
        expr: sum by (channel) (increase(shotsift_shed_shots_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Shots of {{ $labels.channel }} are being dropped. Add extractors.

      - alert: TextLeftOut
        expr: >
          sum by (service, cause) (
            increase(shotsift_text_left_out_shots_total{cause!="language"}[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: Shots are going without {{ $labels.service }}. The log says why.

      - alert: DamagedFiles
        expr: max(shotsift_damaged_files) > 0
        labels: {severity: critical}
        annotations:
          summary: Files of the index are damaged. Run shotsift verify --repair.

      - alert: RetentionHeld
        expr: max(shotsift_retention_held) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Retention is removing nothing, as a round looked like a slip. The log says why.
