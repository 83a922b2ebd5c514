// Package client is Pinion's client of Temporal: it starts runs, follows them, and reaches their slots.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"

	"pinion/internal/rules/result"
)

// answerTimeout is how long a server or a worker gets to show that it is there.
const answerTimeout = 5 * time.Second

// transportNoise is what gRPC wraps round the cause of a failed connection.
var transportNoise = regexp.MustCompile(`^.*connection error: desc = "(?:transport: )?(?:Error while dialing: )?(?:dial tcp \S+: connect: )?(.*)"$`)

// Settings override Temporal's standard ones, which come from the environment and from profiles.
type Settings struct {
	Address, Namespace, Profile, APIKey string
	TLS                                 bool
	// Own means that the server is this process's own, and no standard setting applies.
	Own bool
	// UI is the address of the Temporal UI, for links.
	UI      string
	Log     *slog.Logger
	Metrics client.MetricsHandler
}

// Client is safe for concurrent use.
type Client struct {
	client.Client
	namespace, ui string
}

// Connect fails within seconds if the server cannot be reached.
func Connect(ctx context.Context, s Settings) (*Client, error) {
	options, err := s.options()
	if err != nil {
		return nil, fmt.Errorf("Temporal's settings cannot be read: %w\nCheck --profile, the TEMPORAL_ variables and Temporal's configuration file.", err)
	}
	options.MetricsHandler = s.Metrics
	options.Logger = log.NewStructuredLogger(cmp.Or(s.Log, slog.New(slog.DiscardHandler)))
	options.HostPort, options.Namespace = cmp.Or(options.HostPort, client.DefaultHostPort), cmp.Or(options.Namespace, client.DefaultNamespace)
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("Temporal cannot be reached at %s: %s\nCheck --address or TEMPORAL_ADDRESS. "+
			"If you have no server, start one with worker --dev --repo PATH, or add --local, as in: starter plan --local",
			options.HostPort, transportNoise.ReplaceAllString(err.Error(), "$1"))
	}
	return &Client{Client: c, namespace: options.Namespace, ui: strings.TrimSuffix(s.UI, "/")}, nil
}

func (s Settings) options() (client.Options, error) {
	if s.Own {
		// On loopback, compression only costs time.
		return client.Options{HostPort: s.Address, ConnectionOptions: client.ConnectionOptions{GrpcCompression: &client.GrpcCompressionNone{}}}, nil
	}
	profile, err := envconfig.LoadClientConfigProfile(envconfig.LoadClientConfigProfileOptions{ConfigFileProfile: s.Profile})
	if err != nil {
		return client.Options{}, err
	}
	profile.Address, profile.Namespace = cmp.Or(s.Address, profile.Address), cmp.Or(s.Namespace, profile.Namespace)
	if profile.APIKey = cmp.Or(s.APIKey, profile.APIKey); s.TLS && profile.TLS == nil {
		profile.TLS = &envconfig.ClientConfigTLS{}
	}
	return profile.ToClientOptions(envconfig.ToClientOptionsRequest{})
}

// Link leads to a workflow in the Temporal UI. Without a UI, it is the command that shows the run.
func (c *Client) Link(run result.RunID, workflowID, execution string) string {
	if c.ui == "" {
		return result.ShowRun(run).String()
	}
	link := fmt.Sprintf("%s/namespaces/%s/workflows/%s", c.ui, url.PathEscape(c.namespace), url.PathEscape(workflowID))
	if execution != "" {
		link += "/" + execution
	}
	return link
}

// Running reports whether a workflow with this ID is open.
func (c *Client) Running(ctx context.Context, workflowID string) (bool, error) {
	described, err := c.describe(ctx, workflowID)
	if notFound(err) {
		return false, nil
	}
	return described.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING, err
}

// describe tells of the latest execution with this ID.
func (c *Client) describe(ctx context.Context, workflowID string) (*workflow.WorkflowExecutionInfo, error) {
	described, err := c.DescribeWorkflow(ctx, workflowID, "")
	if err != nil {
		return nil, err
	}
	return described.RawResponse.GetWorkflowExecutionInfo(), nil
}

func notFound(err error) bool {
	missing := new(serviceerror.NotFound)
	return errors.As(err, &missing)
}

// Whoami names the person at this terminal, for the record of an approval.
func Whoami() string {
	host, _ := os.Hostname() // A name alone will do.
	return strings.Trim(cmp.Or(os.Getenv("GITHUB_ACTOR"), os.Getenv("USER"), os.Getenv("LOGNAME"), "someone")+"@"+host, "@")
}
