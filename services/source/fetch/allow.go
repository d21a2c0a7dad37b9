package fetch

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/pennant-fleet/pennant/services/source/address"
)

// Allowed holds the URL prefixes that the hub's operator permits. A prefix
// covers whole segments of a path, so /team covers /team/app and not /teams.
type Allowed []string

// Check reports the first prefix that is not a source's URL.
func (a Allowed) Check() error {
	for i, prefix := range a {
		if _, err := address.Parse(prefix); err != nil {
			return fmt.Errorf("--allow-source number %d %w", i+1, err)
		}
	}
	return nil
}

func (a Allowed) covers(u *url.URL) bool {
	return !address.Climbs(u) && slices.ContainsFunc(a, func(text string) bool {
		prefix, err := address.Parse(text)
		if err != nil || address.Origin(prefix) != address.Origin(u) {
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

// Permits reports whether the address of a source may be fetched.
func (a Allowed) Permits(link string) bool {
	u, err := address.Parse(link)
	return err == nil && (a.covers(u) || u.Scheme == "oci" && a.registryScheme(u) != "")
}

// Within returns the prefixes of what both lists allow.
func (a Allowed) Within(other Allowed) Allowed {
	both := slices.DeleteFunc(slices.Clone(a), func(prefix string) bool { return !other.Permits(prefix) })
	for _, prefix := range other {
		u, err := address.Parse(prefix)
		switch {
		case err != nil:
		case a.covers(u):
			both = append(both, prefix)
		case u.Scheme == "oci" && a.registryScheme(u) != "":
			both = append(both, a.registryScheme(u)+"://"+u.Host+u.Path)
		}
	}
	return both
}

// ForbiddenError is the refusal of an address that no prefix covers.
type ForbiddenError struct{ Address string }

func (e *ForbiddenError) Error() string {
	return fmt.Sprintf("the hub may not fetch %s; its operator permits addresses with --allow-source", e.Address)
}
