// Package plugin is the contract between the sensor and a detector, and the SDK for writing a
// detector in Go: implement [Detector] and call [Serve] from main. docs/plugins.md has an example.
package plugin

//go:generate protoc --go_out=. --go_opt=paths=source_relative --go-grpc_out=. --go-grpc_opt=paths=source_relative detector.proto

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"weir/detectors/plugin/wire"
)

// Detector judges the subjects that the sensor takes from traffic.
type Detector interface {
	// Describe says what the detector wants and what it may find.
	Describe() *Description
	// Judge returns findings on the subjects of batch, and none for a clean subject.
	// It is called from several goroutines at once. After an error or a panic, the sensor offers
	// the subjects again in smaller batches, and reports those that still fail as not inspected.
	Judge(ctx context.Context, batch *Batch) ([]*Finding, error)
}

// Unpacker is a [Detector] that finds files inside files. It says where with [HasMembers].
type Unpacker interface {
	Detector
	// Unpack hands each member of file to members, and returns the first
	// error that members gives. It is called from several goroutines at once.
	Unpack(ctx context.Context, file *File, members *Members) error
}

// Watcher is a [Detector] that wants the windows of hosts. It remembers nothing itself: what it
// puts in a report's State comes back with the host's next window.
type Watcher interface {
	Detector
	// Watch returns a report on a window, and a finding or nil. The SDK fills in which subject they are on.
	// It is called from several goroutines at once.
	Watch(window *HostWindow) (*HostReport, *Finding)
}

// Serve answers the sensor that started this process. It never returns: the process exits when
// the sensor closes it or goes away.
func Serve(detector Detector) {
	ServeFunc(func() (Detector, error) { return detector, nil })
}

// ServeFunc is [Serve] for a detector that may fail to start. The sensor shows the error from open.
func ServeFunc(open func() (Detector, error)) { ServeConfined(open, func() {}) }

// ServeConfined is [ServeFunc] for a detector that gives up its rights. confine is called once the
// sensor has connected, and before any subject comes. From then on the SDK opens no file or socket.
func ServeConfined(open func() (Detector, error), confine func()) {
	if os.Getenv(wire.Handshake.MagicCookieKey) != wire.Handshake.MagicCookieValue {
		exit("this is a detector for weir, which starts it: list it under detectors.plugins in the configuration")
	}
	// A service manager signals every process at once, but the sensor needs its detectors to drain.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)

	files, err := dialFiles()
	if err != nil {
		exit("no connection to the sensor: " + err.Error())
	}
	go func() {
		files.receive()
		os.Exit(0)
	}()

	stdout, stderr := os.Stdout, os.Stderr
	service := &server{files: files, confine: sync.OnceFunc(confine)}
	service.restoreOutput = sync.OnceFunc(func() { os.Stdout, os.Stderr = stdout, stderr })
	// Each batch is garbage at once, and a small heap would be collected every few calls, and while the model loads.
	// These pages are never touched, but count towards the size at which that happens.
	ballast := make([]byte, 8<<20)
	service.detector, service.openErr = open()
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: wire.Handshake,
		Plugins:         wire.Plugins(func(s *grpc.Server) { RegisterDetectorServer(s, service) }),
		GRPCServer:      newGRPCServer,
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error, Output: stderr, DisableTime: true}),
	})
	runtime.KeepAlive(ballast)
	os.Exit(1)
}

func exit(reason string) {
	fmt.Fprintln(os.Stderr, reason)
	os.Exit(2)
}

func newGRPCServer(options []grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(options,
		grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.ForceServerCodecV2(newBatchCodec()),
		grpc.StaticStreamWindowSize(wire.Window),
		grpc.StaticConnWindowSize(wire.Window),
		grpc.ReadBufferSize(wire.Buffer),
		// Workers keep their grown stacks. go-plugin's own two streams each hold one for good.
		grpc.NumStreamWorkers(uint32(runtime.GOMAXPROCS(0))+2),
	)...)
}

// server puts a Detector behind the gRPC service.
type server struct {
	UnimplementedDetectorServer
	detector Detector
	openErr  error
	confine  func()
	files    *fileSocket
	// go-plugin sends os.Stdout and os.Stderr through gRPC, which loses a dying process's last words.
	restoreOutput func()
}

func (s *server) Describe(context.Context, *DescribeRequest) (*Description, error) {
	s.restoreOutput()
	if s.openErr != nil {
		return nil, status.Error(codes.FailedPrecondition, s.openErr.Error())
	}
	s.confine()
	return s.detector.Describe(), nil
}

// Judge lets a panic end the process: its state is in doubt, and the sensor starts a fresh one.
func (s *server) Judge(ctx context.Context, batch *Batch) (*Judgement, error) {
	call := &fileCall{socket: s.files}
	if len(batch.Files) > 0 {
		defer call.close()
		ctx = context.WithValue(ctx, fileCallKey{}, call)
	}
	findings, err := s.detector.Judge(ctx, batch)
	if err != nil {
		// A status from the detector's own gRPC calls must not pass for one of this connection.
		return nil, status.Error(codes.Unknown, err.Error())
	}
	answer := &Judgement{Findings: findings, Remarks: call.remarks}
	if unpacker, ok := s.detector.(Unpacker); ok && batch.TakesPieces {
		addPieces(ctx, unpacker, batch.Files, answer.Remarks)
	}
	if watcher, ok := s.detector.(Watcher); ok {
		watch(watcher, batch.Hosts, answer)
	}
	for _, finding := range answer.Findings {
		repairReasons(finding.GetReasons())
	}
	return answer, nil
}

func watch(watcher Watcher, windows []*HostWindow, answer *Judgement) {
	for i, window := range windows {
		report, finding := watcher.Watch(window)
		if report.Index, answer.Hosts = uint32(i), append(answer.Hosts, report); finding != nil {
			finding.Subject, finding.Index = Subject_SUBJECT_HOST, uint32(i)
			answer.Findings = append(answer.Findings, finding)
		}
	}
}

func (s *server) Unpack(request *UnpackRequest, stream Detector_UnpackServer) error {
	unpacker, ok := s.detector.(Unpacker)
	if !ok {
		return status.Error(codes.Unimplemented, "the detector said that a file has members, but has no Unpack")
	}
	call := &fileCall{socket: s.files}
	defer call.close()
	ctx := context.WithValue(stream.Context(), fileCallKey{}, call)
	if err := unpack(ctx, unpacker, request.File, stream.Send); err != nil {
		return status.Error(codes.Unknown, err.Error())
	}
	return nil
}

// repairReasons makes reasons valid UTF-8. They quote traffic and protobuf refuses anything else,
// so one stray byte in an attack would otherwise cost its alert.
func repairReasons(reasons []string) {
	for i, reason := range reasons {
		if valid := strings.ToValidUTF8(reason, "\uFFFD"); valid != reason {
			reasons[i] = valid
		}
	}
}
