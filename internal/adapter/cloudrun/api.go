package cloudrun

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"cloud.google.com/go/iam/apiv1/iampb"
	run "cloud.google.com/go/run/apiv2"
	"cloud.google.com/go/run/apiv2/runpb"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/release"
)

const (
	endpointSetting = "PINION_CLOUD_RUN_ENDPOINT"
	googleEndpoint  = "run.googleapis.com:443"

	writeRoles = "roles/run.developer, roles/iam.serviceAccountUser on the service's account and, to change public, roles/run.admin"

	// settleTimeout leaves room to import a large image, and for the minutes that a container may take to start.
	settleTimeout = 15 * time.Minute
	firstPoll     = 50 * time.Millisecond
	slowestPoll   = 3 * time.Second
	// lastLook is how long a cancelled write may spend on learning what became of its request.
	lastLook = 3 * time.Second
)

// api reads and writes one service.
type api struct {
	spec   release.CloudRunSpec
	google *identity
	// standIn means that this is not Google, but something on loopback.
	standIn   bool
	conn      *grpc.ClientConn
	services  *run.ServicesClient
	revisions *run.RevisionsClient
	// made is the generation that the reply to its last update gave, or 0.
	made int64
}

// dial makes the connection itself, because Google's client looks for default credentials unless it is given one.
func dial(address string, spec release.CloudRunSpec, google *identity) (*api, error) {
	address = cmp.Or(address, googleEndpoint)
	host, port, err := net.SplitHostPort(address)
	if err != nil || host == "" || port == "" || strings.Contains(address, "/") {
		return nil, fmt.Errorf("the worker's %s is not a host and port: write it as in %s", endpointSetting, googleEndpoint)
	}
	transport := credentials.NewTLS(nil)
	if endpoint.Loopback(host) {
		transport = insecure.NewCredentials()
	}
	a := &api{spec: spec, google: google, standIn: endpoint.Loopback(host)}
	if a.conn, err = grpc.NewClient(address, grpc.WithTransportCredentials(transport), grpc.WithDisableServiceConfig()); err != nil {
		return nil, err
	}
	if a.services, err = run.NewServicesClient(context.Background(), option.WithGRPCConn(a.conn)); err == nil {
		a.revisions, err = run.NewRevisionsClient(context.Background(), option.WithGRPCConn(a.conn))
	}
	if err != nil {
		a.conn.Close()
		return nil, err
	}
	a.services.CallOptions.GetService = nil // Its own retries would run inside ours.
	return a, nil
}

func (a *api) signed(ctx context.Context) (context.Context, error) {
	token, err := a.google.accessToken(ctx)
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token), err
}

// read takes NOT_FOUND for an answer.
func (a *api) read(ctx context.Context, send request) error {
	ctx, err := a.signed(ctx)
	if err != nil {
		return err
	}
	if err = retry(ctx, send); err == nil || status.Code(err) == codes.NotFound {
		return nil
	}
	return cmp.Or(ctx.Err(), explain(err, "roles/run.viewer"))
}

// get gives nil if there is no such service.
func (a *api) get(ctx context.Context) (live *runpb.Service, err error) {
	err = a.read(ctx, func(ctx context.Context) (err error) {
		live, err = a.services.GetService(ctx, &runpb.GetServiceRequest{Name: a.spec.FullName()})
		return err
	})
	if live.GetDeleteTime() != nil {
		return nil, nil
	}
	return live, err
}

// revision gives nil if there is no such revision.
func (a *api) revision(ctx context.Context, name revisionName) (found *runpb.Revision, err error) {
	if name == "" {
		return nil, nil
	}
	err = a.read(ctx, func(ctx context.Context) (err error) {
		found, err = a.revisions.GetRevision(ctx, &runpb.GetRevisionRequest{Name: a.spec.FullName() + "/revisions/" + string(name)})
		return err
	})
	return found, err
}

// template gives a revision in the form of a service that has only a template, or nil if there is no such revision.
func (a *api) template(ctx context.Context, name revisionName) (*runpb.Service, error) {
	revision, err := a.revision(ctx, name)
	if revision == nil {
		return nil, err
	}
	template := &runpb.RevisionTemplate{}
	to := template.ProtoReflect()
	for field, value := range revision.ProtoReflect().Range {
		if same := to.Descriptor().Fields().ByName(field.Name()); same != nil {
			to.Set(same, value)
		}
	}
	return &runpb.Service{Template: template}, nil
}

// policy is the service's own, without what it inherits. Version 3 shows bindings that have a condition as they are.
func (a *api) policy(ctx context.Context) (policy *iampb.Policy, err error) {
	err = a.read(ctx, func(ctx context.Context) (err error) {
		policy, err = a.services.GetIamPolicy(ctx, &iampb.GetIamPolicyRequest{
			Resource: a.spec.FullName(), Options: &iampb.GetPolicyOptions{RequestedPolicyVersion: 3},
		})
		return err
	})
	return policy, err
}

// await polls the service and not an operation, whose name is lost with a reply or a worker.
func (a *api) await(ctx context.Context, done func(*runpb.Service) bool) (*runpb.Service, error) {
	deadline := time.Now().Add(settleTimeout)
	for pause := firstPoll; ; pause = min(2*pause, slowestPoll) {
		live, err := a.get(ctx)
		if err != nil || done(live) {
			return live, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("it is still changing after %s: look at it in Google's console", settleTimeout)
		}
		if err := endpoint.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// atRest is true after a failure too, which leaves the observed generation behind for good.
func atRest(live *runpb.Service) bool {
	return !live.GetReconciling() && (live.GetObservedGeneration() == live.GetGeneration() || failed(live.GetTerminalCondition()))
}

func failed(c *runpb.Condition) bool { return c.GetState() == runpb.Condition_CONDITION_FAILED }

type request func(context.Context) error

func (a *api) create(wanted *runpb.Service) request {
	return func(ctx context.Context) error {
		_, err := a.services.CreateService(ctx, &runpb.CreateServiceRequest{Parent: a.spec.Parent(), ServiceId: a.spec.Service, Service: wanted})
		return err
	}
}

// changes asks for the fields in which next differs from live, whose etag it carries. The others are not touched,
// and so neither are those that this client does not know.
func changes(live, next *runpb.Service) *runpb.UpdateServiceRequest {
	mask, before, after := &fieldmaskpb.FieldMask{}, live.ProtoReflect(), next.ProtoReflect()
	for i := range before.Descriptor().Fields().Len() {
		if field := before.Descriptor().Fields().Get(i); !before.Get(field).Equal(after.Get(field)) {
			mask.Paths = append(mask.Paths, string(field.Name()))
		}
	}
	return &runpb.UpdateServiceRequest{Service: proto.CloneOf(next), UpdateMask: mask}
}

func (a *api) update(live, next *runpb.Service) request {
	return func(ctx context.Context) error {
		operation, err := a.services.UpdateService(ctx, changes(live, next))
		if err == nil {
			updated, _ := operation.Metadata() // Without it, keptBy has only the generation that was expected.
			a.made = updated.GetGeneration()
		}
		return err
	}
}

// validate stores nothing, but takes the permission to write.
func (a *api) validate(ctx context.Context, live, next *runpb.Service) error {
	trial := changes(live, next)
	trial.ValidateOnly, trial.Service.Etag = true, ""
	ctx, err := a.signed(ctx)
	if err != nil {
		return err
	}
	err = retry(ctx, func(ctx context.Context) error {
		_, err := a.services.UpdateService(ctx, trial)
		return err
	})
	if err != nil {
		return cmp.Or(ctx.Err(), explain(err, writeRoles))
	}
	return nil
}

func (a *api) delete(live *runpb.Service) request {
	return func(ctx context.Context) error {
		_, err := a.services.DeleteService(ctx, &runpb.DeleteServiceRequest{Name: a.spec.FullName(), Etag: live.Etag})
		return err
	}
}

// write sends the request that next makes from the service as it is; next gives nil if none is needed. After any
// failure the service is read and next is asked again. If an earlier request is still on its way, the etag (or, for
// a new service, its name) lets only one of the two through.
func (a *api) write(ctx context.Context, live *runpb.Service, next func(*runpb.Service) (request, error)) error {
	var last error
	inDoubt := false
	giveUp := func(err error) error {
		if inDoubt {
			return fmt.Errorf("%w: %w", release.ErrUnknown, err)
		}
		return err
	}
	for try := 0; ; try++ {
		send, err := next(live)
		switch {
		case err != nil:
			return giveUp(err)
		case send == nil:
			return nil
		case ctx.Err() != nil:
			return giveUp(ctx.Err())
		case try == backoff.Tries, last != nil && !passing(last) && !overtaken(last):
			return giveUp(explain(last, writeRoles))
		}
		signed, err := a.signed(ctx)
		if err != nil {
			return giveUp(err)
		}
		if last = timed(signed, send); last == nil {
			return nil
		}
		inDoubt = inDoubt || unanswered(last)
		if passing(last) {
			_ = endpoint.Sleep(ctx, delay(last, try)) // A cancellation is noticed after the look.
		}
		if live, err = a.look(ctx); err != nil {
			return giveUp(err)
		}
	}
}

// look reads the service even if ctx has been cancelled, but then only briefly.
func (a *api) look(ctx context.Context) (*runpb.Service, error) {
	if live, err := a.get(ctx); ctx.Err() == nil {
		return live, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLook)
	defer cancel()
	return a.get(ctx)
}

// overtaken reports whether another write came first.
func overtaken(err error) bool {
	return status.Code(err) == codes.Aborted || status.Code(err) == codes.AlreadyExists
}

func explain(err error, role string) error {
	remedy := "change the service's declaration or the Google Cloud project as that message asks, and run again"
	switch code := status.Code(err); {
	case code == codes.Unauthenticated:
		remedy = "renew the Google credential"
	case code == codes.PermissionDenied:
		remedy = "give the credential " + role
	case overtaken(err):
		remedy = "run again when nothing else is changing the service"
	case passing(err):
		remedy = "run again later"
	}
	answer := status.Convert(err)
	return fmt.Errorf("the request to Cloud Run ended in %s (%s): %s", answer.Code(), answer.Message(), remedy)
}
