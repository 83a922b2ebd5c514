package git

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

const (
	// dialTimeout reports an unreachable host while someone is still watching.
	dialTimeout = 10 * time.Second
	// answerTimeout covers connecting, signing in and listing the refs.
	answerTimeout = 30 * time.Second
	// stallTimeout is well above the pauses of a server that is building a pack, which sends keep-alives.
	stallTimeout = time.Minute
)

var errSilent = errors.New("the server stopped answering")

// connection is one conversation with a remote repository.
type connection struct {
	// refs are the remote's branches and tags, and its HEAD.
	refs refs

	ctx          context.Context
	cancel       context.CancelCauseFunc
	silence      *time.Timer
	session      transport.UploadPackSession
	capabilities *capability.List
}

func connect(ctx context.Context, l location) (_ *connection, err error) {
	c := &connection{}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	c.silence = time.AfterFunc(answerTimeout, func() { c.cancel(errSilent) })
	defer func() {
		if err != nil {
			err = c.cause(err)
			c.close()
		}
	}()
	open := openHTTP
	if l.endpoint.Protocol == "ssh" {
		open = openSSH
	}
	if c.session, err = open(c.ctx, l); err != nil {
		return nil, err
	}
	advertised, err := c.session.AdvertisedReferencesContext(c.ctx)
	if errors.Is(err, transport.ErrEmptyRemoteRepository) {
		advertised = packp.NewAdvRefs()
	} else if err != nil {
		return nil, err
	}
	c.refs, c.capabilities = mirrored(advertised), advertised.Capabilities
	return c, nil
}

func mirrored(advertised *packp.AdvRefs) refs {
	// A default branch that is not named is guessed like one that dangles.
	all := refs{head: symbolic + branchPrefix + "main"}
	for _, link := range advertised.Capabilities.Get(capability.SymRef) {
		if branch, found := strings.CutPrefix(link, head+":"); found {
			all[head] = symbolic + branch
		}
	}
	for name, id := range advertised.References {
		if (strings.HasPrefix(name, branchPrefix) || strings.HasPrefix(name, tagPrefix)) && !strings.Contains(name, "\n") {
			all[name] = id.String()
		}
	}
	return all
}

// download hands store a pack with everything that wants need and haves lack.
func (c *connection) download(wants, haves []plumbing.Hash, store func(io.Reader) error) error {
	request := packp.NewUploadPackRequestFromCapabilities(c.capabilities)
	request.Wants, request.Haves = wants, haves
	c.silence.Reset(stallTimeout)
	response, err := c.session.UploadPack(c.ctx, request)
	if err != nil {
		return c.cause(err)
	}
	defer response.Close()
	var content io.Reader = watched{from: response, silence: c.silence}
	if request.Capabilities.Supports(capability.Sideband64k) {
		content = sideband.NewDemuxer(sideband.Sideband64k, content)
	} else if request.Capabilities.Supports(capability.Sideband) {
		content = sideband.NewDemuxer(sideband.Sideband, content)
	}
	return c.cause(store(content))
}

// cause prefers the reason for which the connection was cut to what the cut did.
func (c *connection) cause(err error) error {
	if err != nil && c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	return err
}

func (c *connection) close() {
	c.silence.Stop()
	if c.session != nil {
		_ = c.session.Close() // What was received is already checked.
	}
	c.cancel(nil)
}

// watched times only the waits for the server, not the work done between them.
type watched struct {
	from    io.Reader
	silence *time.Timer
}

func (w watched) Read(p []byte) (int, error) {
	w.silence.Reset(stallTimeout)
	defer w.silence.Stop()
	return w.from.Read(p)
}
