package fetch

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// defaultPorts lists the schemes that a source may have.
var defaultPorts = map[string]string{"https": "443", "http": "80", "oci": "443", "ssh": "22"}

// scpLike matches Git's short form of an SSH address, such as git@host:path.
var scpLike = regexp.MustCompile(`^([\w.-]+@[\w.-]+):(.*)$`)

// ParseURL reads the address of a source. Its errors do not repeat the address,
// which may hold a password.
func ParseURL(address string) (*url.URL, error) {
	if parts := scpLike.FindStringSubmatch(address); parts != nil {
		address = "ssh://" + parts[1] + "/" + strings.TrimPrefix(parts[2], "/")
	}
	u, err := url.Parse(address)
	if err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" {
		return nil, errors.New("must be a URL that starts with https://, http://, ssh:// or oci://")
	}
	if _, hasPassword := u.User.Password(); hasPassword || u.User != nil && u.Scheme != "ssh" {
		return nil, errors.New("must hold no credentials; put them in a Secret")
	}
	if u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("must have no query and no fragment")
	}
	if climbs(u) {
		return nil, errors.New(`must have no ".." in its path`)
	}
	return u, nil
}

// climbs reports whether a server might read the path as leading to a parent folder.
func climbs(u *url.URL) bool {
	return strings.Contains(u.Path, "/..") || strings.ContainsAny(u.Path, `\%`)
}

// origin returns the scheme, host and port in one spelling.
func origin(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = defaultPorts[u.Scheme]
	}
	return u.Scheme + "://" + strings.ToLower(u.Hostname()) + ":" + port
}

// shown leaves out the parts of an address that can hold credentials or a signature.
func shown(u *url.URL) string { return u.Scheme + "://" + u.Host + u.Path }

// Allowed holds the URL prefixes that the hub's operator permits. A prefix
// covers whole segments of a path, so /team covers /team/app and not /teams.
type Allowed []string

// Check reports the first prefix that is not a source's URL.
func (a Allowed) Check() error {
	for i, prefix := range a {
		if _, err := ParseURL(prefix); err != nil {
			return fmt.Errorf("--allow-source number %d %w", i+1, err)
		}
	}
	return nil
}

func (a Allowed) covers(u *url.URL) bool {
	return !climbs(u) && slices.ContainsFunc(a, func(text string) bool {
		prefix, err := ParseURL(text)
		if err != nil || origin(prefix) != origin(u) {
			return false
		}
		folder, path := strings.TrimSuffix(strings.TrimSuffix(prefix.Path, "/"), ".git"), u.Path+"/"
		return strings.HasPrefix(path, folder+"/") || strings.HasPrefix(path, folder+".git/")
	})
}

// registryScheme returns the scheme at which an oci:// address may be reached, or
// "". It is http only where the operator has allowed the registry with http://.
func (a Allowed) registryScheme(u *url.URL) string {
	switch {
	case a.covers(u), a.covers(&url.URL{Scheme: "https", Host: u.Host, Path: u.Path}):
		return "https"
	case a.covers(&url.URL{Scheme: "http", Host: u.Host, Path: u.Path}):
		return "http"
	}
	return ""
}

// ForbiddenError is the refusal of an address that no prefix covers.
type ForbiddenError struct{ Address string }

func (e *ForbiddenError) Error() string {
	return fmt.Sprintf("the hub may not fetch %s; its operator permits addresses with --allow-source", e.Address)
}
