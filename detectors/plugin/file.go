package plugin

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"google.golang.org/protobuf/reflect/protoreflect"

	"weir/detectors/plugin/wire"
)

var errCallOver = errors.New("the file is no longer on offer: open it during Judge, with Judge's context")

// Open returns the file's content, whether it came in the batch or lies behind a descriptor.
// ctx is the context of the Judge call that brought the file, or derives from it. The reader is
// valid until that call returns, and needs no closing. Open is safe for concurrent use.
func (x *File) Open(ctx context.Context) (*io.SectionReader, error) {
	if x.GetHandle() == 0 || x.Length > 0 {
		content, err := x.Bytes(ctx)
		return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), err
	}
	file, size, err := callOf(ctx).open(x.Handle)
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(file, 0, size), nil
}

// Bytes is [File.Open] for a parser that needs all of the content at once. A large file is mapped
// into memory, not copied. The bytes are read-only, and are gone when the call returns.
func (x *File) Bytes(ctx context.Context) ([]byte, error) {
	if x.GetHandle() == 0 {
		return x.GetContent(), nil
	}
	call := callOf(ctx)
	if x.Length > 0 {
		return call.socket.shared(x)
	}
	file, size, err := call.open(x.Handle)
	if err != nil || size == 0 {
		return nil, err
	}
	call.mu.Lock()
	defer call.mu.Unlock()
	if call.closed {
		return nil, errCallOver
	}
	content, err := mapFile(file, size)
	if err == nil {
		call.mapped = append(call.mapped, content)
	}
	return content, err
}

func mapFile(file *os.File, size int64) ([]byte, error) {
	content, err := syscall.Mmap(int(file.Fd()), 0, int(size), syscall.PROT_READ, syscall.MAP_SHARED)
	return content, os.NewSyscallError("mmap", err)
}

// WithoutContent returns a copy of the message that shares all its other fields.
func (x *File) WithoutContent() *File {
	bare := new(File)
	x.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		bare.ProtoReflect().Set(field, value)
		return true
	})
	bare.Content = nil
	return bare
}

// NotInspected tells the sensor that some of a batch's file could not be judged, so that it is not
// taken for clean. ctx is Judge's, and reason a stable name such as "file.encrypted".
func NotInspected(ctx context.Context, index int, reason string) {
	callOf(ctx).remark(&Remark{Index: uint32(index), NotInspected: reason})
}

// HasMembers asks the sensor to have an [Unpacker] unpack a batch's file. ctx is Judge's.
func HasMembers(ctx context.Context, index int) {
	callOf(ctx).remark(&Remark{Index: uint32(index), HasMembers: true})
}

// Worked tells the sensor roughly how many bytes were parsed or decoded for a batch's file, so that it can
// stop an archive of many small files that are each dear. The number must depend on the file alone.
func Worked(ctx context.Context, index int, work int64) {
	callOf(ctx).remark(&Remark{Index: uint32(index), Work: uint64(work)})
}

type fileCallKey struct{}

// fileCall owns the descriptors and mappings that one call has fetched, and its remarks.
type fileCall struct {
	socket *fileSocket

	mu      sync.Mutex
	files   []*os.File
	mapped  [][]byte
	remarks []*Remark
	closed  bool
}

func callOf(ctx context.Context) *fileCall {
	if call, ok := ctx.Value(fileCallKey{}).(*fileCall); ok {
		return call
	}
	return &fileCall{closed: true}
}

func (c *fileCall) remark(remark *Remark) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remarks = append(c.remarks, remark)
}

func (c *fileCall) open(handle uint64) (_ *os.File, size int64, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, 0, errCallOver
	}
	file, size, err := c.socket.fetch(handle)
	if err == nil {
		c.files = append(c.files, file)
	}
	return file, size, err
}

func (c *fileCall) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, content := range c.mapped {
		_ = syscall.Munmap(content) // fails only on what is not a mapping
	}
	for _, file := range c.files {
		file.Close()
	}
}

// fileSocket asks the sensor for descriptors. They come only on request, so a call that fails
// leaves none behind.
type fileSocket struct {
	conn *net.UnixConn

	mu      sync.Mutex    // one question at a time
	answers chan *os.File // written by receive; nil is a refusal

	arenaMu sync.Mutex
	arena   []byte
}

func dialFiles() (*fileSocket, error) {
	conn, err := wire.Socket(os.NewFile(wire.FileSocket, "descriptor 3"))
	if err != nil {
		return nil, err
	}
	return &fileSocket{conn: conn, answers: make(chan *os.File)}, nil
}

// shared returns content that lies in the sensor's arena, which is mapped the first time.
func (s *fileSocket) shared(x *File) ([]byte, error) {
	if s == nil {
		return nil, errCallOver
	}
	s.arenaMu.Lock()
	defer s.arenaMu.Unlock()
	if s.arena == nil {
		file, size, err := s.fetch(x.Handle)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if s.arena, err = mapFile(file, size); err != nil {
			return nil, err
		}
	}
	return s.arena[x.Offset:][:x.Length:x.Length], nil
}

// fetch also returns the size on disk: File.Size may count bytes that the sensor never saw.
func (s *fileSocket) fetch(handle uint64) (_ *os.File, size int64, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.conn.Write(binary.LittleEndian.AppendUint64(nil, handle)); err != nil {
		return nil, 0, err
	}
	file := <-s.answers
	if file == nil {
		return nil, 0, errors.New("no descriptor came for the file")
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, 0, err
	}
	return file, info.Size(), nil
}

// receive passes on the sensor's answers, and returns when the sensor has gone.
func (s *fileSocket) receive() {
	handle, control := make([]byte, wire.HandleSize), make([]byte, syscall.CmsgSpace(4))
	for {
		_, n, _, _, err := s.conn.ReadMsgUnix(handle, control)
		if err != nil {
			return
		}
		s.answers <- attachedFile(control[:n])
	}
}

func attachedFile(control []byte) *os.File {
	messages, err := syscall.ParseSocketControlMessage(control)
	if err != nil || len(messages) == 0 {
		return nil
	}
	descriptors, err := syscall.ParseUnixRights(&messages[0])
	if err != nil || len(descriptors) == 0 {
		return nil
	}
	return os.NewFile(uintptr(descriptors[0]), "file from the sensor")
}
