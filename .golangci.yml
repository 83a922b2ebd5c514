version: "2"

run:
  relative-path-mode: cfg
  allow-serial-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [pinion]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign

  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go$
        linters: [revive]
        text: "^(exported|package-comments):"

  settings:
    # With no locale, misspell takes British and American spelling alike.
    misspell: {}
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # Errors are read by users, and may be full sentences (ST1005). The others are off by default.
      checks: [all, -ST1005, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022]
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: exported
          arguments: [disableStutteringCheck]
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: unused-parameter
        - name: var-declaration
        - name: var-naming

    # The layers. An import must pass every list whose files match. A package under internal that is not named
    # here is held to the rules of an adapter. A name is a prefix unless it ends in $; depguard compares only
    # the nearest one, so no name in a list may be a prefix of another.
    depguard:
      rules:
        rules-do-no-io:
          files:
            - &rules "${base-path}/internal/{change,delegation,digest,discovery,events,fingerprint,gate,grant,inventory,job,mask,nesting,notice,playscan,problem,record,registry,release,result,rootscan,score,secret,selection,sqlscan,state,target,tree,yamlfile}/**"
            - "!$test"
          deny:
            - {pkg: os$, desc: &pure "rules are pure functions: leave input and output to an adapter"}
            - {pkg: io/ioutil, desc: *pure}
            - {pkg: syscall, desc: *pure}

        rules-reach-no-service:
          files: [*rules]
          deny:
            - {pkg: os/exec, desc: *pure}
            - {pkg: net$, desc: *pure}
            - {pkg: net/http, desc: *pure}
            - {pkg: database/sql, desc: *pure}

        only-rules:
          files:
            - *rules
            - ${base-path}/internal/render/**
            - ${base-path}/workflows/**
            - "!$test"
          list-mode: lax
          allow:
            - pinion/internal/change$
            - pinion/internal/delegation$
            - pinion/internal/digest$
            - pinion/internal/discovery$
            - pinion/internal/events$
            - pinion/internal/fingerprint$
            - pinion/internal/gate$
            - pinion/internal/grant$
            - pinion/internal/inventory$
            - pinion/internal/job$
            - pinion/internal/mask$
            - pinion/internal/nesting$
            - pinion/internal/notice$
            - pinion/internal/playscan$
            - pinion/internal/problem$
            - pinion/internal/record$
            - pinion/internal/registry$
            - pinion/internal/release$
            - pinion/internal/result$
            - pinion/internal/rootscan$
            - pinion/internal/score$
            - pinion/internal/secret$
            - pinion/internal/selection$
            - pinion/internal/sqlscan$
            - pinion/internal/state$
            - pinion/internal/target$
            - pinion/internal/tree$
            - pinion/internal/yamlfile$
          deny:
            - {pkg: pinion/internal/, desc: "rules, render and workflows import no adapter and no surface"}

        no-temporal:
          files:
            - ${base-path}/internal/**
            - "!${base-path}/internal/{cli,host,metrics,runs}/**"
          deny:
            - {pkg: go.temporal.io/, desc: &temporal "only workflows, activities and the surfaces cli, host, metrics and runs know Temporal"}
            - {pkg: pinion/activities, desc: *temporal}
            - {pkg: pinion/workflows, desc: *temporal}

        no-surfaces:
          files:
            - ${base-path}/{activities,internal}/**
            - "!${base-path}/internal/{cli,host,render,runs}/**"
          deny:
            - {pkg: pinion/internal/cli$, desc: &surface "only commands and other surfaces import a surface"}
            - {pkg: pinion/internal/host$, desc: *surface}
            - {pkg: pinion/internal/render$, desc: *surface}
            - {pkg: pinion/internal/runs$, desc: *surface}

        workflows-and-activities:
          files:
            - ${base-path}/{activities,workflows}/**
            - "!$test"
          list-mode: strict
          allow: [$gostd, go.temporal.io/api, go.temporal.io/sdk, pinion/activities, pinion/internal/]

        test-support:
          files:
            - "!$test"
            - "!${base-path}/{e2e,internal/testbed}/**"
          deny:
            - {pkg: pinion/e2e, desc: &tests "only tests import test support"}
            - {pkg: pinion/internal/testbed, desc: *tests}
            - {pkg: pinion/internal/tree/treetest, desc: *tests}
