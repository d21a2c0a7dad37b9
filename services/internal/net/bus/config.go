package bus

import (
	"fmt"
	"net"
	"path"
	"strings"
	"text/template"
	"time"

	"github.com/nats-io/nkeys"

	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

const (
	// MaxPayload is the size of the largest message, headers included.
	MaxPayload = 16 << 20
	// MaxBatch is the number of messages in the largest atomic batch.
	MaxBatch = 20000
	// AdmitTimeout is how long a server waits for a handshake and for the hub's
	// verdict on a client. It is long because a whole fleet may connect at once.
	AdmitTimeout = 30 * time.Second
)

// Only hubAccount has JetStream, and it shares no subject with fleetAccount,
// so no message of an agent or a user can reach the log, whatever its reply.
const (
	hubAccount    = "HUB"
	fleetAccount  = "FLEET"
	systemAccount = "SYS"
)

// Node describes one NATS server.
type Node struct {
	// Name is unique in the cluster. If empty, give it with nats-server --name.
	Name string
	// Listen, WebSocketListen and ClusterListen are HOST:PORT. The last two
	// may be empty.
	Listen, WebSocketListen, ClusterListen string
	// Routes are the HOST:PORT of every server's cluster listener.
	Routes []string
	// Hosts are the names and addresses by which clients reach the server.
	Hosts []string
	// StoreDir is where the server keeps the log.
	StoreDir string
	// ConfigDir is where the server finds the results of Files.
	ConfigDir string
}

// Files returns, by name, what an external nats-server needs to serve a hub
// with these keys: nats.conf and the certificates that it names.
func (n Node) Files(keys *pki.Keys) (map[string][]byte, error) {
	hosts := append([]string(nil), n.Hosts...)
	for _, route := range n.Routes {
		host, _, err := net.SplitHostPort(route)
		if err != nil {
			return nil, fmt.Errorf("route %q is not HOST:PORT", route)
		}
		hosts = append(hosts, host)
	}
	pair, err := keys.Serving(hosts...)
	if err != nil {
		return nil, err
	}
	route, routeCAs, err := keys.Routing(hosts...)
	if err != nil {
		return nil, err
	}
	config, err := n.config(keys.Ring(), true)
	if err != nil {
		return nil, err
	}
	return map[string][]byte{
		"nats.conf": []byte(config), "server.crt": pair.Cert, "server.key": pair.Key,
		"route.crt": route.Cert, "route.key": route.Key, "ca.crt": routeCAs,
	}, nil
}

// config renders the server's configuration. The embedded server reads the
// same text as an external one, but gets its certificate in memory.
func (n Node) config(keys *pki.Ring, tlsFiles bool) (string, error) {
	var out strings.Builder
	err := template.Must(template.New("nats.conf").Funcs(template.FuncMap{
		"quote": strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace,
		"file":  func(name string) string { return path.Join(n.ConfigDir, name) },
		"users": func(account string) (users []string, _ error) {
			for _, key := range keys.Accepted(pki.Bus) {
				public, err := publicKey(accountUser(key, account))
				if err != nil {
					return nil, err
				}
				users = append(users, public)
			}
			return users, nil
		},
		"issuer": func() (string, error) { return publicKey(newSigner(keys.InUse(pki.Bus))) },
	}).Parse(configTemplate)).Execute(&out, struct {
		Node
		TLSFiles                        bool
		RoutePassword, StampName, Stamp string
		MaxPayload, MaxBatch, Timeout   int
		Hub, Fleet, System              string
	}{
		n, tlsFiles, keys.RoutePassword, stampName, stampOf(keys),
		MaxPayload, MaxBatch, int(AdmitTimeout.Seconds()),
		hubAccount, fleetAccount, systemAccount,
	})
	return out.String(), err
}

// accountUser returns the key with which hub processes connect to an account.
func accountUser(key *pki.Key, account string) (nkeys.KeyPair, error) {
	return nkeys.FromRawSeed(nkeys.PrefixByteUser, key.Secret("bus user "+account))
}

func publicKey(pair nkeys.KeyPair, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return pair.PublicKey()
}

const configTemplate = `# A NATS server for Pennant. Generated from the hub's keys; keep it secret.
{{- define "certificate"}}
    cert_file: "{{file "server.crt" | quote}}"
    key_file: "{{file "server.key" | quote}}"
    timeout: {{.Timeout}}
{{- end}}
{{- define "users"}}users: [{{range users .}}{nkey: {{.}}}, {{end}}]{{end}}
{{with .Stamp}}server_metadata { {{$.StampName}}: "{{.}}" }{{end}}
{{with .Name}}server_name: "{{quote .}}"{{end}}
{{with .Listen}}listen: "{{quote .}}"{{end}}
max_payload: {{.MaxPayload}}
max_pending: 256MB
# Certificates travel in the first line that a client sends.
max_control_line: 64KB

jetstream {
  store_dir: "{{quote .StoreDir}}"
  # Without this a power cut takes back writes that were acknowledged.
  sync_interval: always
  max_buffered_size: 512MB
  limits { batch { max_msgs: {{.MaxBatch}}, timeout: "60s" } }
}

# Only the hub's account has JetStream. Agents and users are in the fleet's.
accounts {
  {{.Hub}} { jetstream: enabled, {{template "users" .Hub}} }
  {{.Fleet}} { {{template "users" .Fleet}}, limits { max_subscriptions: 1024 } }
  {{.System}} { {{template "users" .System}} }
}
system_account: {{.System}}

# The hub decides on every other client, and on the subjects that it may use.
authorization {
  timeout: {{.Timeout}}
  auth_callout {
    issuer: {{issuer}}
    account: {{.Hub}}
    auth_users: [{{range users .Hub}}{{.}}, {{end}}{{range users .Fleet}}{{.}}, {{end}}{{range users .System}}{{.}}, {{end}}]
  }
}
{{if .TLSFiles}}
tls { {{- template "certificate" .}}
}
{{if .WebSocketListen}}
websocket {
  listen: "{{quote .WebSocketListen}}"
  handshake_timeout: "{{.Timeout}}s"
  tls { {{- template "certificate" .}}
  }
}
{{end}}{{if .ClusterListen}}
cluster {
  name: pennant
  listen: "{{quote .ClusterListen}}"
  # Agents dial the addresses in their join file, not the servers' own.
  no_advertise: true
  # Users may have certificates from the same CA, so a route needs a password too.
  authorization { user: route, password: "{{.RoutePassword}}", timeout: {{.Timeout}} }
  tls {
    cert_file: "{{file "route.crt" | quote}}"
    key_file: "{{file "route.key" | quote}}"
    timeout: {{.Timeout}}
    ca_file: "{{file "ca.crt" | quote}}"
  }
  routes: [{{range .Routes}}
    "nats://route:{{$.RoutePassword}}@{{quote .}}"{{end}}
  ]
}
{{end}}{{end}}`
