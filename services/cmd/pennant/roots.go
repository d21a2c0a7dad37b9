package main

// The image has no CA certificates, and the hub must trust public ones to reach
// an OIDC provider or a metrics server. A system's own take precedence.
import _ "golang.org/x/crypto/x509roots/fallback"
