package cli

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

// App is what every command shares: its streams and the way to the hub.
type App struct {
	In       io.Reader
	Out, Err io.Writer
	// Namespace is the -n flag as given.
	Namespace string

	kubeconfig, context string
	// server is the address of the hub, once a command has asked for it.
	server string
}

func (a *App) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&a.kubeconfig, "kubeconfig", "", "the hub's kubeconfig (default $KUBECONFIG, then ~/.kube/config)")
	flags.StringVar(&a.context, "context", "", "the kubeconfig context to use")
	flags.StringVarP(&a.Namespace, "namespace", "n", "", "the namespace of a ResourcePlacement, or of objects that name none")
}

// Loader reads the kubeconfig as kubectl does.
func (a *App) Loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = a.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: a.context}
	overrides.Context.Namespace = a.Namespace
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// Config returns the way to the hub.
func (a *App) Config() (*rest.Config, error) {
	config, err := a.Loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no kubeconfig found: pass --kubeconfig or set KUBECONFIG to the admin.kubeconfig in the hub's data folder")
	}
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	a.server = config.Host
	config.QPS = -1
	config.WarningHandler = rest.NewWarningWriter(a.Err, rest.WarningWriterOptions{Deduplicate: true})
	return config, nil
}

// Hub returns a client for queries and commands.
func (a *App) Hub() (*rpc.Client, error) {
	config, err := a.Config()
	if err != nil {
		return nil, err
	}
	return rpc.NewClient(config)
}

// Dynamic returns a client for the hub's objects.
func (a *App) Dynamic() (*dynamic.DynamicClient, error) {
	config, err := a.Config()
	if err != nil {
		return nil, err
	}
	return dynamic.NewForConfig(config)
}

// Placement reads a placement argument: NAME with or without -n, or NAMESPACE/NAME.
func (a *App) Placement(arg string) events.PlacementID {
	if strings.Contains(arg, "/") {
		return events.PlacementID(arg)
	}
	return events.NewPlacementID(a.Namespace, arg)
}

// advise adds the likely reason, and what to do, to a failure to reach the hub
// or to read an exported log.
func (a *App) advise(err error) error {
	var (
		request   *url.Error
		network   *net.OpError
		authority x509.UnknownAuthorityError
	)
	switch {
	case a.server == "" && errors.Is(err, state.ErrDamaged):
		return fmt.Errorf("%w; an export must stay as it was written, so one that jq or an editor has reformatted fails too", err)
	case a.server == "":
		return err
	case errors.As(err, &network) && network.Op == "dial":
		return fmt.Errorf("no hub answers at %s (%w): start it with `pennant hub`, or check --kubeconfig", a.server, network.Err)
	case errors.As(err, &authority):
		return fmt.Errorf("the server at %s is not the hub that this kubeconfig was made for, or its CA has been replaced: use the admin.kubeconfig in its data folder, or a new one from `pennant user`", a.server)
	case errors.As(err, &request) && (utilnet.IsProbableEOF(request) || utilnet.IsHTTP2ConnectionLost(request)):
		return fmt.Errorf("the connection to the hub at %s broke (%w): check that it runs; a change that was sent may have been made", a.server, request.Err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%s does not accept this kubeconfig's credentials; they may have expired, been revoked, or be from a retired CA: make new ones with `pennant user`", a.server)
	case apierrors.IsForbidden(err):
		return errors.New(query.Reworded(err.Error()))
	case apierrors.IsUnexpectedServerError(err) && apierrors.IsNotFound(err):
		return fmt.Errorf("%s is not a Pennant hub: check --kubeconfig and --context", a.server)
	}
	return err
}

// Events returns the public client for the hub. Close it after publishing.
func (a *App) Events() (*events.Client, error) {
	config, err := a.Config()
	if err != nil {
		return nil, err
	}
	return events.NewClient(config)
}

// askHub puts one question to the hub.
func askHub[Req, Res any](ctx context.Context, app *App, q query.Query[Req, Res], req Req) (res Res, _ error) {
	hub, err := app.Hub()
	if err != nil {
		return res, err
	}
	return q.Ask(ctx, hub, req)
}
