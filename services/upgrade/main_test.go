package upgrade_test

import (
	"errors"
	"flag"
)

// The simulation is short and repeatable unless the command line says otherwise.
func init() {
	if err := errors.Join(flag.Set("rapid.checks", "40"), flag.Set("rapid.seed", "1")); err != nil {
		panic(err)
	}
}
