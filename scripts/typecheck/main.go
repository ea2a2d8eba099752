// Typecheck checks that every package in the current module compiles for the systems that it is
// given, as in "go run ./scripts/typecheck darwin windows". It makes no code, and so takes a
// fraction of the time of a build for each.
package main

import (
	"log"
	"os"

	"golang.org/x/tools/go/packages"
)

// With NeedDeps, what is imported is read from its source and is not built.
const fromSource = packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes | packages.NeedSyntax

func main() {
	log.SetFlags(0)
	for _, system := range os.Args[1:] {
		all, err := packages.Load(&packages.Config{Mode: fromSource, Env: append(os.Environ(), "GOOS="+system)}, "./...")
		if err != nil {
			log.Fatal(err)
		}
		if packages.PrintErrors(all) > 0 {
			log.Fatalf("It does not compile for %q.", system) //nolint:gosec // the name is the caller's own
		}
	}
}
