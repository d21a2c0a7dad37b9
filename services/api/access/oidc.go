package access

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/request/bearertoken"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/apiserver/plugin/pkg/authenticator/token/oidc"
)

// OIDCPrefix starts the names that a provider gives, so that it can neither
// claim system:masters nor pass for a user with a certificate.
const OIDCPrefix = "oidc:"

// OIDC names an OpenID Connect provider. The zero value names none.
type OIDC struct {
	IssuerURL, ClientID string
	// UsernameClaim defaults to sub, and GroupsClaim to groups.
	UsernameClaim, GroupsClaim string
	// CAFile defaults to the system's roots.
	CAFile string
}

// AddFlags adds the flags that fill o.
func (o *OIDC) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.IssuerURL, "oidc-issuer-url", "", "accept ID tokens from this OpenID Connect provider")
	flags.StringVar(&o.ClientID, "oidc-client-id", "", "the audience that ID tokens must name")
	flags.StringVar(&o.UsernameClaim, "oidc-username-claim", "", "the claim that names the user (default sub)")
	flags.StringVar(&o.GroupsClaim, "oidc-groups-claim", "", "the claim that lists the user's groups (default groups)")
	flags.StringVar(&o.CAFile, "oidc-ca-file", "", "the CA of the provider (default: the system's)")
}

// Authenticators returns the provider's authenticator, if there is a provider.
// It fetches the provider's keys in the background until ctx ends.
func (o OIDC) Authenticators(ctx context.Context) ([]authenticator.Request, error) {
	if o == (OIDC{}) {
		return nil, nil
	}
	if o.IssuerURL == "" || o.ClientID == "" {
		return nil, errors.New("OIDC needs both --oidc-issuer-url and --oidc-client-id")
	}
	options := oidc.Options{
		SupportedSigningAlgs: oidc.AllValidSigningAlgorithms(),
		JWTAuthenticator: apiserver.JWTAuthenticator{
			Issuer: apiserver.Issuer{URL: o.IssuerURL, Audiences: []string{o.ClientID}},
			ClaimMappings: apiserver.ClaimMappings{
				Username: prefixed(o.UsernameClaim, "sub"), Groups: prefixed(o.GroupsClaim, "groups"),
			},
		},
	}
	if o.CAFile != "" {
		ca, err := dynamiccertificates.NewDynamicCAContentFromFile("oidc", o.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--oidc-ca-file: %w", err)
		}
		options.CAContentProvider = ca
	}
	tokens, err := oidc.New(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("set up OIDC: %w", err)
	}
	return []authenticator.Request{bearertoken.New(tokens)}, nil
}

func prefixed(claim, otherwise string) apiserver.PrefixedClaimOrExpression {
	if claim == "" {
		claim = otherwise
	}
	return apiserver.PrefixedClaimOrExpression{Claim: claim, Prefix: new(OIDCPrefix)}
}
