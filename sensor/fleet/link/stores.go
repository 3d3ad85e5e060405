package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"weir/sensor/config"
)

// The subjects begin with these. docs/fleet.md says what each carries.
const (
	EventsPrefix = "weir.events."
	WorkPrefix   = "weir.work."
)

// How long the server keeps what nobody has removed.
const (
	keepWork     = time.Minute
	keepFiles    = 5 * time.Minute
	keepVerdicts = 7 * 24 * time.Hour
)

// Stores are a fleet's streams and buckets.
type Stores struct {
	JetStream    jetstream.JetStream
	Events, Work jetstream.Stream
	// Files holds the contents that are too large for a message of Work.
	Files    jetstream.ObjectStore
	Verdicts jetstream.KeyValue
	// Policy lists what is published, and PolicyFiles holds it.
	Policy      jetstream.KeyValue
	PolicyFiles jetstream.ObjectStore
}

// open creates those that are missing. It changes none, so an operator's own limits stand.
func (s *Stores) open(ctx context.Context, conn *nats.Conn, c *config.Fleet) (err error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	if s.JetStream, err = jetstream.New(conn, jetstream.WithDefaultTimeout(RequestTimeout)); err != nil {
		return err
	}
	js := s.JetStream
	stream := func(config jetstream.StreamConfig) jetstream.Stream {
		config.Replicas = c.Replicas
		return ensure(ctx, &err, config.Name, config, js.Stream, js.CreateStream)
	}
	values := func(config jetstream.KeyValueConfig) jetstream.KeyValue {
		config.Replicas = c.Replicas
		return ensure(ctx, &err, config.Bucket, config, js.KeyValue, js.CreateKeyValue)
	}
	objects := func(config jetstream.ObjectStoreConfig) jetstream.ObjectStore {
		config.Replicas = c.Replicas
		return ensure(ctx, &err, config.Bucket, config, js.ObjectStore, js.CreateObjectStore)
	}
	s.Events = stream(jetstream.StreamConfig{
		Name: "WEIR_EVENTS", Subjects: []string{EventsPrefix + ">"}, MaxAge: c.KeepEvents, MaxBytes: int64(c.StreamSize),
	})
	// A job's subject names its content, so the queue refuses one that it already holds.
	// In memory, since values can be secrets, and a sensor judges by itself what a restart loses.
	s.Work = stream(jetstream.StreamConfig{
		Name: "WEIR_WORK", Subjects: []string{WorkPrefix + ">"}, Retention: jetstream.WorkQueuePolicy, Storage: jetstream.MemoryStorage,
		MaxAge: keepWork, MaxBytes: 256 << 20, MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, DiscardNewPerSubject: true,
	})
	s.Files = objects(jetstream.ObjectStoreConfig{Bucket: "WEIR_FILES", TTL: keepFiles, MaxBytes: 1 << 30})
	s.Verdicts = values(jetstream.KeyValueConfig{Bucket: "WEIR_VERDICTS", TTL: keepVerdicts})
	s.Policy = values(jetstream.KeyValueConfig{Bucket: "WEIR_POLICY"})
	s.PolicyFiles = objects(jetstream.ObjectStoreConfig{Bucket: "WEIR_POLICY_FILES"})
	if errors.Is(err, nats.ErrNoResponders) {
		return errors.New("JetStream is not running there; start nats-server with -js")
	}
	return err
}

// ensure finds or else creates a store, unless failed is set already.
func ensure[Config, Store any](ctx context.Context, failed *error, name string, config Config,
	find func(context.Context, string) (Store, error), create func(context.Context, Config) (Store, error),
) (store Store) {
	if *failed != nil {
		return store
	}
	store, err := find(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrBucketNotFound) {
		if store, err = create(ctx, config); err != nil {
			// Another process may have been first, with other settings.
			if found, missing := find(ctx, name); missing == nil {
				return found
			}
		}
	}
	if err != nil {
		*failed = fmt.Errorf("%s: %w", name, err)
	}
	return store
}

// ChunkSize is the size for the pieces of an object.
func (s *Session) ChunkSize() uint32 { return uint32(min(s.Room(), 512<<10)) }

// Fetch opens an object. Unlike the library's reader, this one does not go on waiting once ctx has ended.
func Fetch(ctx context.Context, from jetstream.ObjectStore, name string) (io.ReadCloser, error) {
	object, err := from.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	reader, writer := io.Pipe()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		defer object.Close()
		_, err := io.CopyBuffer(writer, object, make([]byte, 256<<10))
		writer.CloseWithError(err)
	}()
	return reader, nil
}
