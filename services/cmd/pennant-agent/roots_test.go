package main

import (
	"crypto/x509"
	"os"
	"os/exec"
	"testing"
)

// The roots are chosen once in a process, so the test runs itself again on a system that has none.
func TestPublicAuthoritiesAreTrustedWithoutASystemStore(t *testing.T) {
	if os.Getenv("SSL_CERT_FILE") != os.DevNull {
		again := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
		again.Env = append(os.Environ(), "SSL_CERT_FILE="+os.DevNull, "SSL_CERT_DIR="+t.TempDir())
		if out, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	if roots, err := x509.SystemCertPool(); err != nil || roots.Equal(x509.NewCertPool()) {
		t.Errorf("no authority is trusted: %v", err)
	}
}
