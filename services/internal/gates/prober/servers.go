package prober

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
)

const (
	queryTimeout = 20 * time.Second
	maxAnswer    = 8 << 20
	maxMessage   = 300
)

// Servers holds the Prometheus servers that the hub's operator has named. A
// gate can reach no other address.
type Servers map[string]*server

type server struct {
	api   prometheus.API
	turns chan struct{}
}

// NewServers reads settings of the form NAME=URL.
func NewServers(settings []string) (Servers, error) {
	servers := Servers{}
	for i, setting := range settings {
		// An address can hold a password, so errors do not repeat it.
		name, address, _ := strings.Cut(setting, "=")
		if len(validation.IsDNS1123Label(name)) > 0 {
			return nil, fmt.Errorf("metrics server %d: give NAME=URL, with a name of lower-case letters, digits and hyphens", i+1)
		}
		if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return nil, fmt.Errorf("metrics server %s: give NAME=URL, with a URL that starts with http:// or https://", name)
		}
		if servers[name] != nil {
			return nil, fmt.Errorf("metrics server %s is named twice", name)
		}
		client, err := api.NewClient(api.Config{Address: address, Client: &http.Client{
			Transport:     bounded{api.DefaultRoundTripper},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}})
		if err != nil {
			return nil, fmt.Errorf("metrics server %s: %w", name, err)
		}
		servers[name] = &server{api: prometheus.NewAPI(client), turns: make(chan struct{}, maxQueries)}
	}
	return servers, nil
}

// bounded keeps a query that matches everything from filling the hub's memory.
type bounded struct{ http.RoundTripper }

func (b bounded) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := b.RoundTripper.RoundTrip(req)
	if err == nil {
		res.Body = http.MaxBytesReader(nil, res.Body, maxAnswer)
	}
	return res, err
}

// Measure reads a gate once. The message is for whoever wrote the gate, so it
// does not give the server's address.
func (servers Servers) Measure(ctx context.Context, gate pennant.MetricGate) (events.MetricVerdict, string) {
	server := servers[gate.Server]
	if server == nil {
		return events.MetricUnknown, fmt.Sprintf("the hub has no metrics server named %s; its operator names one with --metrics-server", gate.Server)
	}
	server.turns <- struct{}{}
	defer func() { <-server.turns }()
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	value, warnings, err := server.api.Query(ctx, gate.Query, time.Time{}, prometheus.WithTimeout(queryTimeout))
	var (
		refused *prometheus.Error
		tooLong *http.MaxBytesError
	)
	switch {
	case errors.As(err, &refused):
		return events.MetricUnknown, shorten(gate.Server + " answered: " + refused.Msg)
	case errors.As(err, &tooLong):
		return events.MetricUnknown, "the answer is larger than 8 MiB; aggregate the query"
	case err != nil:
		slog.Warn("cannot query a metrics server", "server", gate.Server, "err", err)
		return events.MetricUnknown, gate.Server + " cannot be reached; the hub's own log says why"
	case len(warnings) > 0:
		// A warning can mean that the answer covers only part of the data.
		return events.MetricUnknown, shorten(gate.Server + " warned: " + warnings[0])
	}
	verdict, message := judge(value, gate.Condition)
	return verdict, shorten(message)
}

func shorten(text string) string {
	if len(text) <= maxMessage {
		return text
	}
	return strings.ToValidUTF8(text[:maxMessage], "") + "..."
}

// judge passes a result if it has samples and every one meets the condition.
func judge(value model.Value, condition string) (events.MetricVerdict, string) {
	samples, isVector := value.(model.Vector)
	if scalar, isScalar := value.(*model.Scalar); isScalar {
		samples = model.Vector{{Value: scalar.Value}}
	} else if !isVector {
		return events.MetricUnknown, "the query must give a scalar or an instant vector"
	}
	if len(samples) == 0 {
		return events.MetricUnknown, "the query gave no data"
	}
	verdict, message := events.MetricPassed, fmt.Sprintf("%s is %s", samples[0].Value, condition)
	for _, sample := range samples {
		where := ""
		if len(sample.Metric) > 0 {
			where = " for " + sample.Metric.String()
		}
		if sample.Histogram != nil || math.IsNaN(float64(sample.Value)) {
			verdict, message = events.MetricUnknown, "the value is not a number"+where
		} else if !holds(float64(sample.Value), condition) {
			return events.MetricBreached, fmt.Sprintf("%s is not %s%s", sample.Value, condition, where)
		}
	}
	return verdict, message
}

// holds is false for a condition that the schema would not admit.
func holds(value float64, condition string) bool {
	number := strings.TrimLeft(condition, "<>=!")
	limit, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	return err == nil && map[string]bool{
		"<": value < limit, "<=": value <= limit, ">": value > limit, ">=": value >= limit, "==": value == limit, "!=": value != limit,
	}[strings.TrimSuffix(condition, number)]
}
