package kubeversion

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func parse(t interface{ Fatal(...any) }, text string) Version {
	v, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestOrder(t *testing.T) {
	for _, ordered := range [][]string{
		{"1.9.11", "v1.33.4", "1.33.10", "v1.34.0-alpha.2", "v1.34.0-beta.0", "v1.34.0-rc.2", "v1.34.0-rc.10", "1.34.0", "2.0.0"},
		{"1.33.4", "1.33.5-gke.900", "1.33.5-gke.1201000", "v1.33.5-gke.1308000", "1.33.6"},
		{"v1.33.4-rc1+k3s1", "v1.33.4+k3s1", "v1.33.4+k3s2", "v1.33.4+k3s10", "v1.33.5+k3s1"},
		{"v1.33.4+rke2r1", "v1.33.4+rke2r2", "v1.33.5-eks-a737599"},
	} {
		for i, text := range ordered[1:] {
			older, newer := parse(t, ordered[i]), parse(t, text)
			if !older.Before(newer) || newer.Before(older) || Compare(older, newer) >= 0 {
				t.Errorf("%s is not before %s", older, newer)
			}
		}
	}
}

func TestBuildsOfOtherVendorsAndCommitsHaveNoOrder(t *testing.T) {
	for _, pair := range [][2]string{
		{"1.33.5-gke.1201000", "1.33.5"}, {"v1.33.4+k3s1", "v1.33.4+rke2r2"}, {"v1.33.4", "1.33.4"}, {"v1.33.4-eks-a737599", "v1.33.4-eks-a123456"},
	} {
		if a, b := parse(t, pair[0]), parse(t, pair[1]); a.Before(b) || b.Before(a) {
			t.Errorf("%s and %s are ordered", a, b)
		}
	}
}

func TestParseRefusesAllElse(t *testing.T) {
	for _, bad := range []string{"", "1.34", "latest", "-1.34.0", "1.34.0 --force", "1.34.0;id", "1.34.0\n", "1.34.0-", "1.34.0+$(id)", "1.34.0+" + strings.Repeat("a", 64)} {
		if _, err := Parse(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestCompareIsATotalOrderThatBeforeAgreesWith(t *testing.T) {
	versions := rapid.Custom(func(t *rapid.T) Version {
		return parse(t, rapid.StringMatching(`v?1\.3[34]\.[01](-rc\.[12])?(-gke\.[19]0?|\+k3s[12])?`).Draw(t, "version"))
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b, c := versions.Draw(t, "a"), versions.Draw(t, "b"), versions.Draw(t, "c")
		if Compare(a, b) != -Compare(b, a) || Compare(a, b) <= 0 && Compare(b, c) <= 0 && Compare(a, c) > 0 || a.Before(b) && Compare(a, b) >= 0 {
			t.Fatalf("%s, %s and %s are out of order", a, b, c)
		}
	})
}

func TestSkew(t *testing.T) {
	for _, c := range []struct{ current, kubelet, target, refusal string }{
		{"1.33.4", "1.31.0", "1.34.3", ""},
		{"1.33.4", "1.29.0", "1.33.5", ""},
		{"1.33.4", "1.30.9", "1.34.3", "upgrade the nodes first"},
		{"1.32.9", "1.32.9", "1.34.0", "upgrade it to 1.33 first"},
		{"1.34.0", "1.34.0", "2.0.0", "another major"},
	} {
		err := CheckControlPlane(parse(t, c.current), parse(t, c.target), parse(t, c.kubelet))
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if CheckNodes(parse(t, "1.33.4"), parse(t, "1.33.5")) == nil || CheckNodes(parse(t, "1.33.5-gke.1"), parse(t, "1.33.5")) != nil {
		t.Error("nodes may reach the control plane's version, and no later one")
	}
}
