package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"weir/detectors/plugin"
	"weir/detectors/plugin/wire"
)

const (
	// How long a process may take to describe itself. Loading a model is part of that.
	startTimeout = time.Minute
	// How long a process gets to exit by itself.
	exitGrace = 250 * time.Millisecond
	// The largest answer. A batch whose answer is larger is judged in parts.
	maxAnswer = 4 << 20
)

var errSlowStart = errors.New("no answer")

// process is one run of a detector, with the connections to it.
type process struct {
	log         *logger
	child       *child
	files       *fileServer
	client      *goplugin.Client
	detector    plugin.DetectorClient
	description *plugin.Description
	tookToStart time.Duration

	// life ends, with the reason as its cause, once the process is given up.
	life    context.Context
	end     context.CancelCauseFunc
	stopped sync.Once
}

// startProcess returns a process whose description is valid.
func startProcess(ctx context.Context, spec Spec, log *logger, patience time.Duration) (*process, error) {
	began := time.Now()
	files, theirs, err := newFileServer(spec.Arena, log)
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p := &process{log: log, files: files, child: newChild(spec, theirs, log)}
	p.life, p.end = context.WithCancelCause(context.Background())

	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("%w in %v", errSlowStart, patience.Round(time.Millisecond)))
	defer cancel()
	if err := p.connect(ctx); err != nil {
		p.stop()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, errors.New(printable(p.explain(err)))
	}
	p.tookToStart = time.Since(began)
	return p, nil
}

func (p *process) connect(ctx context.Context) error {
	var socketDir string
	// Once connected, nobody else needs the socket, and a killed sensor then leaves nothing on disk.
	defer func() { os.RemoveAll(socketDir) }()
	p.client = goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig:  wire.Handshake,
		Plugins:          wire.Plugins(nil),
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
		RunnerFunc: func(_ hclog.Logger, cmd *exec.Cmd, dir string) (runner.Runner, error) {
			socketDir = dir
			p.child.cmd.Env = append(p.child.cmd.Env, cmd.Env...)
			return p.child, nil
		},
		SkipHostEnv:      true,
		StartTimeout:     2 * startTimeout, // ctx comes first
		UnixSocketConfig: &goplugin.UnixSocketConfig{TempDir: socketParent()},
		Logger:           hclog.NewNullLogger(),
		SyncStdout:       &lineWriter{line: p.log.print},
		SyncStderr:       &lineWriter{line: p.log.print},
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithStaticStreamWindowSize(wire.Window),
			grpc.WithStaticConnWindowSize(wire.Window),
			grpc.WithWriteBufferSize(wire.Buffer),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswer)),
			grpc.WithIdleTimeout(0), // there is no socket to dial again
			grpc.WithDisableRetry(),
		},
	})
	// go-plugin's start takes no context, but ends when the process does.
	spare := context.AfterFunc(ctx, p.child.kill)
	defer spare()

	protocol, err := p.client.Client()
	if err != nil {
		return err
	}
	p.detector = plugin.NewDetectorClient(protocol.(*goplugin.GRPCClient).Conn)
	if p.description, err = p.detector.Describe(ctx, &plugin.DescribeRequest{}); err != nil {
		return err
	}
	if err := checkDescription(p.description); err != nil {
		return fmt.Errorf("its description is not valid: %w", err)
	}
	return nil
}

// socketParent returns a folder under which a socket's path stays within its limit of 108 bytes.
func socketParent() string {
	if dir := os.TempDir(); len(dir) <= 60 {
		return dir
	}
	return "/tmp"
}

// explain words the error that kept a process, now stopped, from starting.
func (p *process) explain(err error) string {
	answer, isRPC := status.FromError(err)
	switch {
	case isRPC && answer.Code() != codes.Unavailable && answer.Code() != codes.Canceled:
		return answer.Message()
	case p.child.started() && (isRPC || !p.child.greeted.Load()):
		return p.child.lastWords()
	}
	return err.Error()
}

// exchange is one call. offered is the work's batch, with handles for its large files.
type exchange func(call context.Context, p *process, offered *plugin.Batch) error

// run makes one call, and kills the process if that takes longer than limit.
func (p *process) run(ctx context.Context, w work, limit time.Duration, talk exchange) (fault string) {
	batch, withdraw := p.files.offer(w)
	defer withdraw()

	// gRPC would send ctx's deadline along, and its expiry there would look like the detector's error.
	call, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	watchdog := time.AfterFunc(limit, func() {
		p.kill(fmt.Sprintf("no answer in %v", limit.Round(time.Millisecond)))
		cancel()
	})
	err := talk(call, p, batch)
	inTime := watchdog.Stop()

	answer := status.Convert(err)
	switch {
	case err == nil:
		return ""
	case errors.Is(err, errBreach):
		p.log.printf("%v", err)
		return BadFinding
	case !inTime:
		return Timeout
	case ctx.Err() != nil:
		return Cancelled
	case answer.Code() == codes.Unavailable || !p.alive():
		p.end(nil)
		return Crashed
	}
	p.log.printf("error: %s", answer.Message())
	return Errored
}

// alive is false for nil.
func (p *process) alive() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.child.exited:
		return false
	default:
		return p.life.Err() == nil
	}
}

func (p *process) kill(reason string) {
	p.end(errors.New(reason))
	p.child.kill()
}

// ending says why a stopped process ended.
func (p *process) ending() string {
	if cause := context.Cause(p.life); !errors.Is(cause, context.Canceled) {
		return cause.Error()
	}
	return p.child.cmd.ProcessState.String()
}

// stop ends the process, frees all that belongs to it, and waits for both. It may be called again, or on nil.
func (p *process) stop() {
	if p == nil {
		return
	}
	p.stopped.Do(func() {
		p.end(nil)
		p.files.close() // which asks the process to exit
		p.child.awaitExit(exitGrace)
		// By itself, this would wait for ever on a process that hangs.
		p.client.Kill()
	})
}
