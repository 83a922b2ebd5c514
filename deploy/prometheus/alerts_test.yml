# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: the only worker loses its ledger, and then stops
    interval: 1m
    input_series:
      - {series: 'pinion_inventory_up{job="pinion", instance="a"}', values: 1x9 0x9 stale}
    alert_rule_test:
      - {eval_time: 14m, alertname: PinionInventoryUnreadable}
      - eval_time: 15m
        alertname: PinionInventoryUnreadable
        exp_alerts:
          - exp_labels: {severity: critical, job: pinion, instance: a}
            exp_annotations: {summary: a cannot read the inventory. Check its ledger.}
      - {eval_time: 24m, alertname: PinionDown}
      - eval_time: 25m
        alertname: PinionDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No Pinion worker answers a scrape.}

  - name: two workers report the same resources
    interval: 1m
    input_series:
      - {series: 'pinion_resources_external_failed{job="pinion", instance="a"}', values: 0x9 2x9}
      - {series: 'pinion_resources_external_failed{job="pinion", instance="b"}', values: 0x9 2x9}
      - {series: 'pinion_resources_external{job="pinion", instance="a", external_state="Unknown"}', values: 1x20}
      - {series: 'pinion_resources_external{job="pinion", instance="b", external_state="Unknown"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: PinionDelegatedFailed}
      - eval_time: 15m
        alertname: PinionDelegatedFailed
        exp_alerts:
          - exp_labels: {severity: warning, job: pinion}
            exp_annotations: {summary: "Delegated resources in Error: 2. See starter resources --type delegated."}
      - {eval_time: 14m, alertname: PinionDelegatedUnknown}
      - eval_time: 15m
        alertname: PinionDelegatedUnknown
        exp_alerts:
          - exp_labels: {severity: warning, job: pinion}
            exp_annotations: {summary: "Delegated resources in Unknown: 1. See starter resources --type delegated."}

  - name: a wait goes on through building, and ends
    interval: 1m
    input_series:
      - {series: 'pinion_resources_external{job="pinion", external_state="WaitingExternal"}', values: 1x19 0x30}
      - {series: 'pinion_resources_external{job="pinion", external_state="BuildingExternal"}', values: 0x19 1x19 0x10}
      - {series: 'pinion_resources_external{job="pinion", external_state="Healthy"}', values: 0x39 1x10}
    alert_rule_test:
      - {eval_time: 29m, alertname: PinionDelegatedWaiting}
      - eval_time: 30m
        alertname: PinionDelegatedWaiting
        exp_alerts:
          - exp_labels: {severity: warning, job: pinion}
            exp_annotations: {summary: Delegated resources have been awaited for 30 minutes. See starter resources --type delegated.}
      - {eval_time: 41m, alertname: PinionDelegatedWaiting}

  - name: the first bad run fires, and so does a later one, but no Plan does
    interval: 1m
    input_series:
      - {series: 'pinion_runs_total{job="pinion", operation="Apply", project="shop", environment="prod", outcome="Failed"}', values: _x10 1x29 2x10}
      - {series: 'pinion_runs_total{job="pinion", operation="Drift", project="shop", environment="prod", outcome="Different"}', values: _x10 1x29 2x10}
      - {series: 'pinion_runs_total{job="pinion", operation="Apply", project="shop", environment="prod", outcome="Succeeded"}', values: 1+1x50}
      - {series: 'pinion_runs_total{job="pinion", operation="Plan", project="shop", environment="prod", outcome="Failed"}', values: 1+1x50}
    alert_rule_test:
      - {eval_time: 9m, alertname: PinionRunFailed}
      - eval_time: 11m
        alertname: PinionRunFailed
        exp_alerts: &failed
          - exp_labels: {severity: warning, job: pinion, operation: Apply, project: shop, environment: prod, outcome: Failed}
            exp_annotations: {summary: Apply of shop/prod ended Failed.}
      - {eval_time: 35m, alertname: PinionRunFailed}
      - {eval_time: 41m, alertname: PinionRunFailed, exp_alerts: *failed}
      - eval_time: 11m
        alertname: PinionDriftFound
        exp_alerts: &drifted
          - exp_labels: {severity: warning, job: pinion, project: shop, environment: prod}
            exp_annotations: {summary: shop/prod differs from main.}
      - {eval_time: 35m, alertname: PinionDriftFound}
      - {eval_time: 41m, alertname: PinionDriftFound, exp_alerts: *drifted}

  - name: one workflow keeps failing, and another fails once
    interval: 1m
    input_series:
      - {series: 'temporal_workflow_task_execution_failed_total{job="pinion", workflow_type="Apply"}', values: 1+1x30}
      - {series: 'temporal_workflow_task_execution_failed_total{job="pinion", workflow_type="Plan"}', values: 1 2x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: PinionWorkflowTasksFailing}
      - eval_time: 25m
        alertname: PinionWorkflowTasksFailing
        exp_alerts:
          - exp_labels: {severity: critical, job: pinion, workflow_type: Apply}
            exp_annotations: {summary: Tasks of the workflow Apply keep failing. See its history in the Temporal UI.}
