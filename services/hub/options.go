package hub

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/pennant-fleet/pennant/services/api/access"
	"github.com/pennant-fleet/pennant/services/hub/compact"
	"github.com/pennant-fleet/pennant/services/hub/deciders"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/members"
	"github.com/pennant-fleet/pennant/services/source"
	"github.com/pennant-fleet/pennant/services/source/fetch"
)

// The default listeners are on loopback.
const (
	DefaultListen    = "127.0.0.1:7443"
	DefaultBusListen = "127.0.0.1:7422"
)

// Options describe one process of a hub. Only Data is required.
type Options struct {
	// Data is the process's own folder, and Keys the folder of the hub's keys.
	Data, Keys string
	// Listen is the API's HOST:PORT, and the other two are the embedded bus's.
	// Port 0 picks a free port on the first start, and keeps it.
	Listen, BusListen, BusWebSocketListen string
	// NATS names external servers, in place of the embedded one.
	NATS string
	// BusURLs are what agents dial, if that is not where the bus listens.
	BusURLs []string
	// Hosts are further names for the certificates.
	Hosts []string
	// Services are those that this process runs; none means all.
	Services []string
	OIDC     access.OIDC
	// MetricsServers are those that metric gates may name, each as NAME=URL.
	MetricsServers []string
	// AllowedSources are the URL prefixes from which bundles may be fetched.
	AllowedSources []string
	// KubernetesVersion is what the API reports, such as v1.33.0. The default is the oldest member's.
	KubernetesVersion string
	// Archive is the folder for events older than Keep; a Keep of 0 trims none.
	Archive string
	Keep    time.Duration
	// CompactBefore is the age from which history is dropped; 0 keeps all.
	CompactBefore time.Duration
	// A hub that is asked to stop takes new requests for ShutdownDelay, and then
	// gives those under way ShutdownGrace to end. Without a grace it stops at once.
	ShutdownDelay, ShutdownGrace time.Duration
}

// Services lists the names of all services.
func Services() []string {
	names := []string{runner.API, members.Name, source.Name}
	for _, d := range deciders.All() {
		names = append(names, d.Name)
	}
	return names
}

func (o *Options) complete() error {
	if o.Data == "" {
		return errors.New("a hub needs a data folder: pass --data")
	}
	if o.NATS != "" && (o.BusListen != "" || o.BusWebSocketListen != "") {
		return errors.New("--nats names an external bus, so --bus-listen and --bus-websocket-listen have no use")
	}
	if err := fetch.Allowed(o.AllowedSources).Check(); err != nil {
		return err
	}
	if o.CompactBefore != 0 && o.CompactBefore < compact.MinAge {
		return fmt.Errorf("--compact-before must be at least %s; leave it out to keep all history", compact.MinAge)
	}
	if o.KubernetesVersion != "" && o.kubernetesVersion() == nil {
		return fmt.Errorf("--kubernetes-version %q is not a version such as v1.33.0", o.KubernetesVersion)
	}
	for _, name := range o.Services {
		if !slices.Contains(Services(), name) {
			return fmt.Errorf("there is no service %q; choose from %s", name, strings.Join(Services(), ", "))
		}
	}
	if len(o.Services) == 0 {
		o.Services = Services()
	}
	if o.Archive == "" && o.NATS == "" {
		o.Archive = filepath.Join(o.Data, "archive")
	}
	o.Keys, o.Listen, o.BusListen = cmp.Or(o.Keys, filepath.Join(o.Data, KeysFolder)), cmp.Or(o.Listen, DefaultListen), cmp.Or(o.BusListen, DefaultBusListen)
	return nil
}

func (o *Options) runs(service string) bool { return slices.Contains(o.Services, service) }

func (o *Options) processName() (string, error) {
	if o.NATS == "" {
		return "hub", nil
	}
	host, err := os.Hostname()
	return host + "/" + strings.Join(o.Services, ","), err
}

// kubernetesVersion returns nil unless KubernetesVersion is a version.
func (o *Options) kubernetesVersion() *utilversion.Version {
	v, _ := utilversion.ParseGeneric(o.KubernetesVersion)
	return v
}
