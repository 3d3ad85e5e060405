# For promtool. Each rule must fire for the sensor named bad, and not for the one named good.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="weir", instance="bad"}', values: 0x30}
      - {series: 'up{job="weir", instance="good"}', values: 1x30}
    alert_rule_test:
      - alertname: WeirDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: weir, instance: bad}
            exp_annotations: {summary: "weir on bad does not answer."}
  - interval: 1m
    input_series:
      - {series: 'up{job="node", instance="good"}', values: 1x30}
    alert_rule_test:
      - alertname: WeirNotScraped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: weir}
            exp_annotations: {summary: "Prometheus has no target in the job named weir."}
  - interval: 1m
    input_series:
      - {series: 'weir_healthy{job="weir", instance="bad"}', values: 0x30}
      - {series: 'weir_healthy{job="weir", instance="good"}', values: 1x30}
    alert_rule_test:
      - alertname: WeirUnhealthy
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir, instance: bad}
            exp_annotations: {summary: "weir on bad is stalled or shedding, or a link, detector or log is down."}
  - interval: 1m
    input_series:
      - {series: 'weir_link_up{job="weir", instance="bad", interface="eth1"}', values: 0x30}
      - {series: 'weir_link_up{job="weir", instance="good", interface="eth1"}', values: 1x30}
    alert_rule_test:
      - alertname: WeirLinkDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: weir, instance: bad, interface: eth1}
            exp_annotations: {summary: "eth1 on bad is down."}
  - interval: 1m
    input_series:
      - {series: 'weir_capture_packets_total{job="weir", instance="bad"}', values: 7x30}
      - {series: 'weir_capture_packets_total{job="weir", instance="good"}', values: 0+1x30}
    alert_rule_test:
      - alertname: WeirSeesNoTraffic
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: weir, instance: bad}
            exp_annotations: {summary: "No packet reaches weir on bad. Check the mirror port and the filter."}
  - interval: 1m
    input_series:
      - {series: 'weir_capture_packets_total{job="weir", instance="bad"}', values: 0+100000x30}
      - {series: 'weir_capture_packets_total{job="weir", instance="good"}', values: 0+100000x30}
      - {series: 'weir_capture_drops_total{job="weir", instance="bad", reason="ring_full"}', values: 0+200x30}
      - {series: 'weir_capture_drops_total{job="weir", instance="good", reason="ring_full"}', values: 0+50x30}
    alert_rule_test:
      - alertname: WeirMissesPackets
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir, instance: bad}
            exp_annotations: {summary: "weir on bad misses more than one packet in a thousand."}
  - interval: 1m
    input_series:
      - {series: 'weir_shedding_level{job="weir", instance="bad"}', values: 0 2 0 2 0 2 0 2 0 2 0 2 0 2 0 2 0 2 0 2 0 2 0 2 0 2 0 2 0 2}
      - {series: 'weir_shedding_level{job="weir", instance="good"}', values: 0x18 2 0x10}
    alert_rule_test:
      - alertname: WeirSheds
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir, instance: bad}
            exp_annotations: {summary: "weir on bad leaves out detectors to keep up."}
  - interval: 1m
    input_series:
      - {series: 'weir_oddities_total{job="weir", instance="bad", name="flow.evicted"}', values: 0+9x30}
      - {series: 'weir_oddities_total{job="weir", instance="good", name="flow.evicted"}', values: 9x30}
    alert_rule_test:
      - alertname: WeirEvictsFlows
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir, instance: bad, name: flow.evicted}
            exp_annotations: {summary: "weir on bad ends flows early for lack of memory."}
  - interval: 1m
    input_series:
      - {series: 'weir_detector_up{job="weir", instance="bad", detector="files"}', values: 0x30}
      - {series: 'weir_detector_up{job="weir", instance="good", detector="files"}', values: 1x18 0 1x10}
    alert_rule_test:
      - alertname: WeirDetectorDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: weir, instance: bad, detector: files}
            exp_annotations: {summary: "The detector files on bad is down."}
  - interval: 1m
    input_series:
      - {series: 'weir_detector_failures_total{job="weir", instance="bad", detector="files"}', values: 0x15 1x14}
      - {series: 'weir_detector_failures_total{job="weir", instance="good", detector="files"}', values: 3x30}
    alert_rule_test:
      - alertname: WeirDetectorFails
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir, instance: bad, detector: files}
            exp_annotations: {summary: "The detector files on bad left subjects unjudged. See health.json."}
  - interval: 1m
    input_series:
      - {series: 'weir_output_dropped_lines_total{job="weir", instance="bad", log="events"}', values: 0+1x30}
      - {series: 'weir_output_dropped_lines_total{job="weir", instance="good", log="events"}', values: 3x30}
    alert_rule_test:
      - alertname: WeirLosesEvents
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: weir, instance: bad, log: events}
            exp_annotations: {summary: "weir on bad cannot write its events log."}
  - interval: 1m
    input_series:
      - {series: 'weir_reloads_total{job="weir", instance="bad", result="failed"}', values: 0x15 1x14}
      - {series: 'weir_reloads_total{job="weir", instance="good", result="failed"}', values: 0x30}
    alert_rule_test:
      - alertname: WeirReloadFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir, instance: bad, result: failed}
            exp_annotations: {summary: "A reload on bad failed within two hours, and left the old lists and rules in force."}
  - interval: 1m
    input_series:
      - {series: 'weir_inline_unsent_packets_total{job="weir", instance="bad"}', values: 0+5x30}
      - {series: 'weir_inline_unsent_packets_total{job="weir", instance="good"}', values: 5x30}
    alert_rule_test:
      - alertname: WeirCannotForward
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: weir, instance: bad}
            exp_annotations: {summary: "weir on bad loses packets that it has passed."}
  - interval: 1m
    input_series:
      - {series: 'weir_fleet_connected{job="weir", instance="bad"}', values: 0x30}
      - {series: 'weir_fleet_connected{job="weir", instance="good"}', values: 1x30}
    alert_rule_test:
      - alertname: WeirLostFleet
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir, instance: bad}
            exp_annotations: {summary: "weir on bad cannot reach NATS, so it judges alone and spools its events."}
  - interval: 1m
    input_series:
      - {series: 'weir_fleet_dropped_lines_total{job="weir", instance="bad", log="events"}', values: 0+1x30}
      - {series: 'weir_fleet_dropped_lines_total{job="weir", instance="good", log="events"}', values: 3x30}
    alert_rule_test:
      - alertname: WeirSpoolFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: weir, instance: bad, log: events}
            exp_annotations: {summary: "weir on bad leaves lines out of the fleet's stream."}
  - interval: 1m
    input_series:
      - {series: 'weir_fleet_items{job="weir", instance="bad", state="failed"}', values: 1x30}
      - {series: 'weir_fleet_items{job="weir", instance="good", state="failed"}', values: 0x30}
    alert_rule_test:
      - alertname: WeirRefusesPublished
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: weir, instance: bad, state: failed}
            exp_annotations: {summary: "weir on bad cannot use a published list, rule set or model."}
