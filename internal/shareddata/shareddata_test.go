package shareddata

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// spy notes how a test would have ended.
type spy struct {
	testing.TB
	outcome string
}

func (s *spy) Skipf(string, ...any)  { s.outcome = "skipped"; runtime.Goexit() }
func (s *spy) Fatalf(string, ...any) { s.outcome = "failed"; runtime.Goexit() }

func TestSkipsOnlyWhenAllDataIsAbsentOutsideCI(t *testing.T) {
	for _, test := range []struct{ present, ci, want string }{
		{"shared/data/a/file", "", "content"},
		{"shared/data/a/other", "", "failed"},
		{"elsewhere", "", "skipped"},
		{"elsewhere", "true", "failed"},
	} {
		root := t.TempDir()
		for _, name := range []string{"repo/go.mod", "repo/some/package/x.go", test.present} {
			path := filepath.Join(root, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte("content"), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		t.Chdir(filepath.Join(root, "repo/some/package"))
		t.Setenv("CI", test.ci)

		s, done := &spy{TB: t}, make(chan struct{})
		go func() {
			defer close(done)
			s.outcome = string(Read(s, "a/file"))
		}()
		if <-done; s.outcome != test.want {
			t.Errorf("%+v: got %s", test, s.outcome)
		}
	}
}
