// Package version names the release that this binary is.
package version

// Release is vMAJOR.MINOR.PATCH, with -rc.N for a candidate. It is a variable
// so that a release build can set it with -ldflags.
var Release = "v0.1.0"
