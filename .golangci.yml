version: "2"
run:
  build-tags: [e2e, leakguard_bench]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    # Imports point one way: sample, detect, blame, act, the engine, and then the public packages.
    depguard:
      rules:
        leaves: # imports none of ours
          list-mode: lax
          files: ["**/internal/model/*.go", "**/internal/convert/*.go", "**/internal/human/*.go", "**/internal/quantity/*.go", "**/internal/contain/*.go", "**/internal/kernfile/*.go", "**/internal/wake/*.go", "**/trend/*.go", "!$test"]
          deny: [{pkg: github.com/leakguard/go-leakguard}]
        support: # used by the parts, and knows none
          list-mode: lax
          files: ["**/internal/allowance/*.go", "**/internal/describe/*.go", "**/internal/legacy/*.go", "**/procstat/*.go", "**/cgroup/*.go", "!$test"]
          deny: [{pkg: github.com/leakguard/go-leakguard}]
          allow:
            - github.com/leakguard/go-leakguard/internal/human
            - github.com/leakguard/go-leakguard/internal/kernfile
            - github.com/leakguard/go-leakguard/internal/model
        target: # the process that is guarded
          list-mode: lax
          files: ["**/internal/target/*.go", "**/internal/target/self/*.go", "!$test"]
          deny: [{pkg: github.com/leakguard/go-leakguard}]
          allow:
            - github.com/leakguard/go-leakguard/cgroup
            - github.com/leakguard/go-leakguard/procstat
            - github.com/leakguard/go-leakguard/internal/allowance
            - github.com/leakguard/go-leakguard/internal/model
            - github.com/leakguard/go-leakguard/internal/target$
        remote: # another process, which knows none of the parts
          list-mode: lax
          files: ["**/internal/target/remote/**", "!$test"]
          deny: [{pkg: github.com/leakguard/go-leakguard}]
          allow:
            - github.com/leakguard/go-leakguard/cgroup
            - github.com/leakguard/go-leakguard/procstat
            - github.com/leakguard/go-leakguard/internal/allowance
            - github.com/leakguard/go-leakguard/internal/blame/code
            - github.com/leakguard/go-leakguard/internal/heapwalk
            - github.com/leakguard/go-leakguard/internal/kernfile
            - github.com/leakguard/go-leakguard/internal/model
            - github.com/leakguard/go-leakguard/internal/target
            - github.com/leakguard/go-leakguard/internal/wake
        any-process: # the parts know the process only through its target
          list-mode: lax
          files: ["**/internal/sample/*.go", "**/internal/blame/*.go", "**/internal/blame/*/*.go", "**/internal/evidence/*.go", "**/internal/restart/*.go", "**/internal/engine/*.go", "!$test"]
          deny: [{pkg: runtime/pprof}, {pkg: runtime/metrics}, {pkg: runtime/trace}]
        heapwalk: # linked only through heapguard and leaktest
          list-mode: lax
          files: ["**/internal/heapwalk/*.go", "**/internal/heapwalk/*/*.go", "!$test"]
          deny: [{pkg: github.com/leakguard/go-leakguard}]
          allow:
            - github.com/leakguard/go-leakguard/internal/heapwalk/
            - github.com/leakguard/go-leakguard/internal/model
        sample: # readings
          list-mode: lax
          files: ["**/internal/sample/*.go", "!$test"]
          deny: [{pkg: github.com/leakguard/go-leakguard}]
          allow:
            - github.com/leakguard/go-leakguard/cgroup
            - github.com/leakguard/go-leakguard/procstat
            - github.com/leakguard/go-leakguard/internal/allowance
            - github.com/leakguard/go-leakguard/internal/contain
            - github.com/leakguard/go-leakguard/internal/model
            - github.com/leakguard/go-leakguard/internal/target$
        detect: # pure, and shared with analyze
          list-mode: lax
          files: ["**/internal/detect/*.go", "!$test"]
          deny: [{pkg: github.com/leakguard/go-leakguard}]
          allow:
            - github.com/leakguard/go-leakguard/trend
            - github.com/leakguard/go-leakguard/internal/human
            - github.com/leakguard/go-leakguard/internal/model
        blame: # suspects
          list-mode: lax
          files: ["**/internal/blame/*.go", "**/internal/blame/*/*.go", "!$test"]
          deny: [{pkg: github.com/leakguard/go-leakguard}]
          allow:
            - github.com/leakguard/go-leakguard/procstat
            - github.com/leakguard/go-leakguard/internal/allowance
            - github.com/leakguard/go-leakguard/internal/blame/
            - github.com/leakguard/go-leakguard/internal/describe
            - github.com/leakguard/go-leakguard/internal/target$
            - github.com/leakguard/go-leakguard/internal/human
            - github.com/leakguard/go-leakguard/internal/model
        act: # each reads snapshots, and none knows another
          list-mode: lax
          files: ["**/internal/notify/*.go", "**/internal/restart/*.go", "**/internal/evidence/*.go", "!$test"]
          deny: [{pkg: github.com/leakguard/go-leakguard}]
          allow:
            - github.com/leakguard/go-leakguard/internal/allowance
            - github.com/leakguard/go-leakguard/internal/contain
            - github.com/leakguard/go-leakguard/internal/describe
            - github.com/leakguard/go-leakguard/internal/detect
            - github.com/leakguard/go-leakguard/internal/target$
            - github.com/leakguard/go-leakguard/internal/human
            - github.com/leakguard/go-leakguard/internal/legacy
            - github.com/leakguard/go-leakguard/internal/model
            - github.com/leakguard/go-leakguard/internal/wake
        engine: # routes between the parts, and does not know the public types
          list-mode: lax
          files: ["**/internal/engine/*.go", "!$test"]
          deny: [{pkg: github.com/leakguard/go-leakguard}]
          allow:
            - github.com/leakguard/go-leakguard/cgroup
            - github.com/leakguard/go-leakguard/procstat
            - github.com/leakguard/go-leakguard/internal/allowance
            - github.com/leakguard/go-leakguard/internal/blame
            - github.com/leakguard/go-leakguard/internal/contain
            - github.com/leakguard/go-leakguard/internal/detect
            - github.com/leakguard/go-leakguard/internal/evidence
            - github.com/leakguard/go-leakguard/internal/target$
            - github.com/leakguard/go-leakguard/internal/model
            - github.com/leakguard/go-leakguard/internal/notify
            - github.com/leakguard/go-leakguard/internal/restart
            - github.com/leakguard/go-leakguard/internal/sample
            - github.com/leakguard/go-leakguard/internal/wake
    # What depguard cannot see: calls that would describe the guard's own process, and not its target.
    forbidigo:
      forbid:
        - pattern: ^(runtime\.(NumGoroutine|MemProfile|MemProfileRate|CallersFrames|ReadMemStats)|debug\.ReadBuildInfo|os\.(Exit|Getpid|Executable)|(procstat|cgroup)\.(Open|OpenRoot|RuntimeReader))$
          msg: ask the target
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: "internal/(sample|blame|evidence|restart|engine)/"}
      - {linters: [forbidigo], path: _test\.go}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
