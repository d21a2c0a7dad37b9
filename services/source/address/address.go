// Package address reads the URLs of sources, for the API that admits them and for the service that fetches them.
package address

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// defaultPorts lists the schemes that a source may have.
var defaultPorts = map[string]string{"https": "443", "http": "80", "oci": "443", "ssh": "22"}

// scpLike matches Git's short form of an SSH address, such as git@host:path.
var scpLike = regexp.MustCompile(`^([\w.-]+@[\w.-]+):(.*)$`)

var errNotURL = errors.New("must be a URL that starts with https://, http://, ssh:// or oci://")

// Parse reads the address of a source. Its errors do not repeat the address,
// which may hold a password.
func Parse(text string) (*url.URL, error) {
	if parts := scpLike.FindStringSubmatch(text); parts != nil {
		text = "ssh://" + parts[1] + "/" + strings.TrimPrefix(parts[2], "/")
	}
	u, err := url.Parse(text)
	if err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" {
		return nil, errNotURL
	}
	if _, hasPassword := u.User.Password(); hasPassword || u.User != nil && u.Scheme != "ssh" {
		return nil, errors.New("must hold no credentials; put them in a Secret")
	}
	if u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("must have no query and no fragment")
	}
	if Climbs(u) {
		return nil, errors.New(`must have no ".." in its path`)
	}
	return u, nil
}

// Climbs reports whether a server might read the path as leading to a parent folder.
func Climbs(u *url.URL) bool {
	return strings.Contains(u.Path, "/..") || strings.ContainsAny(u.Path, `\%`)
}

// Origin returns the scheme, host and port in one spelling.
func Origin(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = defaultPorts[u.Scheme]
	}
	return u.Scheme + "://" + strings.ToLower(u.Hostname()) + ":" + port
}

// Shown leaves out the parts of an address that can hold credentials or a signature.
func Shown(u *url.URL) string { return u.Scheme + "://" + u.Host + u.Path }

// Check returns what is wrong with the address of a source that can have some schemes.
func Check(text string, schemes ...string) error {
	u, err := Parse(text)
	if errors.Is(err, errNotURL) || err == nil && !slices.Contains(schemes, u.Scheme) {
		return errors.New("must be a URL that starts with " + strings.Join(schemes, ":// or ") + "://")
	}
	return err
}
