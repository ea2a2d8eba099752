version: "2"

linters:
  default: standard
  disable:
    - govet # `go vet` runs by itself
  enable:
    - bodyclose
    - copyloopvar
    - errname
    - errorlint
    - gocognit
    - gocritic
    - gosec
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    errcheck:
      # Closing what was only read cannot lose data. Files that are written are
      # closed through filesys.File, whose errors are always checked.
      exclude-functions:
        - (io.ReadCloser).Close
        - (io.Closer).Close
        # Every write to a state is durable, or has failed, before Close.
        - (*github.com/caravan/caravan/state.State).Close
    gocognit:
      min-complexity: 25
    gosec:
      excludes:
        - G104 # errcheck covers it
        - G301 # files are made for other programs to read, so the umask decides
        - G302
        - G306
        - G304 # opening files that the user names is the job
    nolintlint:
      require-explanation: true
      require-specific: true

formatters:
  enable:
    - gci
    - gofmt
  settings:
    gci:
      sections: [standard, default, prefix(github.com/caravan/caravan)]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
