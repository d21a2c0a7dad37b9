package main

// The image has no CA certificates, and an ingress in front of the bus shows a
// publicly signed one. A system's own take precedence.
import _ "golang.org/x/crypto/x509roots/fallback"
