package rpc

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

// Path is where a hub serves queries and commands, each under its name.
const Path = "/pennant/queries/"

// Client is a hub as a Source.
type Client struct {
	REST *rest.RESTClient
	// At, if set, is the sequence or RFC 3339 time that queries are about.
	At string
}

// NewClient returns a client for the hub that config names.
func NewClient(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.QPS = -1
	client, err := rest.UnversionedRESTClientFor(config)
	return &Client{REST: client}, err
}

// Call implements Source.
func (c *Client) Call(ctx context.Context, name string, request []byte) ([]byte, error) {
	post := c.REST.Post().AbsPath(Path, name).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(request)
	if c.At != "" {
		post.Param("at", c.At)
	}
	result := post.Do(ctx)
	answer, _ := result.Raw()
	// Unlike the error of Raw, this one holds the hub's own message.
	return answer, result.Error()
}
