# Every worker reports the same inventory, hence max and not sum.
groups:
  - name: pinion
    rules:
      - alert: PinionDown
        expr: absent(pinion_inventory_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Pinion worker answers a scrape.

      - alert: PinionInventoryUnreadable
        expr: pinion_inventory_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read the inventory. Check its ledger."

      - alert: PinionDelegatedFailed
        expr: max by (job) (pinion_resources_external_failed) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Delegated resources in Error: {{ $value }}. See starter resources --type delegated."

      - alert: PinionDelegatedUnknown
        expr: max by (job) (pinion_resources_external{external_state="Unknown"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Delegated resources in Unknown: {{ $value }}. See starter resources --type delegated."

      - alert: PinionDelegatedWaiting
        expr: |
          sum by (job) (
            max by (job, external_state) (pinion_resources_external{external_state=~"WaitingExternal|BuildingExternal"})
          ) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Delegated resources have been awaited for 30 minutes. See starter resources --type delegated.

      # A counter appears with its first run already counted, which increase cannot see: hence the unless.
      - alert: PinionRunFailed
        expr: |
          sum by (job, operation, project, environment, outcome) (
            increase(pinion_runs_total{operation!="Plan", outcome=~"Failed|Blocked|Incomplete"}[15m]) > 0
            or (pinion_runs_total{operation!="Plan", outcome=~"Failed|Blocked|Incomplete"} unless pinion_runs_total offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.operation }} of {{ $labels.project }}/{{ $labels.environment }} ended {{ $labels.outcome }}."

      - alert: PinionDriftFound
        expr: |
          sum by (job, project, environment) (
            increase(pinion_runs_total{operation="Drift", outcome="Different"}[15m]) > 0
            or (pinion_runs_total{operation="Drift", outcome="Different"} unless pinion_runs_total offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.project }}/{{ $labels.environment }} differs from main."

      - alert: PinionWorkflowTasksFailing
        expr: sum by (job, workflow_type) (increase(temporal_workflow_task_execution_failed_total[15m])) > 0
        for: 20m
        labels: {severity: critical}
        annotations:
          summary: "Tasks of the workflow {{ $labels.workflow_type }} keep failing. See its history in the Temporal UI."
