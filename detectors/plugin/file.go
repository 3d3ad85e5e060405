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

	"weir/detectors/plugin/wire"
)

var errCallOver = errors.New("the file is no longer on offer: open it during Judge, with Judge's context")

// Open returns the file's content, whether it came in the batch or lies behind a descriptor.
// ctx is the context of the Judge call that brought the file, or derives from it. The reader is
// valid until that call returns, and needs no closing. Open is safe for concurrent use.
func (x *File) Open(ctx context.Context) (*io.SectionReader, error) {
	if x.GetHandle() == 0 {
		return io.NewSectionReader(bytes.NewReader(x.GetContent()), 0, int64(len(x.GetContent()))), nil
	}
	opened, ok := ctx.Value(openFilesKey{}).(*openFiles)
	if !ok {
		return nil, errCallOver
	}
	file, err := opened.open(x.Handle)
	if err != nil {
		return nil, err
	}
	// Size may count bytes that the sensor never saw.
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(file, 0, info.Size()), nil
}

type openFilesKey struct{}

// openFiles owns the descriptors that one call has fetched.
type openFiles struct {
	socket *fileSocket

	mu     sync.Mutex
	files  []*os.File
	closed bool
}

func (o *openFiles) open(handle uint64) (*os.File, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return nil, errCallOver
	}
	file, err := o.socket.fetch(handle)
	if err != nil {
		return nil, err
	}
	o.files = append(o.files, file)
	return file, nil
}

func (o *openFiles) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	for _, file := range o.files {
		file.Close()
	}
}

// fileSocket asks the sensor for descriptors. They come only on request, so a call that fails
// leaves none behind.
type fileSocket struct {
	conn *net.UnixConn

	mu      sync.Mutex    // one question at a time
	answers chan *os.File // written by receive; nil is a refusal
}

func dialFiles() (*fileSocket, error) {
	conn, err := wire.Socket(os.NewFile(wire.FileSocket, "descriptor 3"))
	if err != nil {
		return nil, err
	}
	return &fileSocket{conn: conn, answers: make(chan *os.File)}, nil
}

func (s *fileSocket) fetch(handle uint64) (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.conn.Write(binary.LittleEndian.AppendUint64(nil, handle)); err != nil {
		return nil, err
	}
	file := <-s.answers
	if file == nil {
		return nil, errors.New("no descriptor came for the file")
	}
	return file, nil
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
