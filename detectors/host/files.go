package host

import (
	"encoding/binary"
	"errors"
	"math"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"weir/detectors/arena"
	"weir/detectors/plugin"
	"weir/detectors/plugin/wire"
)

// arenaHandle is always on offer to a detector that shares an arena.
const arenaHandle = math.MaxUint64

// fileServer gives one process read-only descriptors of the files in its calls in progress.
// It sends one only when asked, so none is left in the socket when a call fails.
type fileServer struct {
	conn  *net.UnixConn
	arena *arena.Arena
	log   *logger
	done  chan struct{} // closed when serve returns

	mu         sync.Mutex
	offered    map[uint64]*os.File
	lastHandle uint64
}

// newFileServer also returns the process's end of the socket, which the caller closes.
func newFileServer(shared *arena.Arena, log *logger) (_ *fileServer, theirs *os.File, _ error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	theirs = os.NewFile(uintptr(ends[1]), "file socket")
	conn, err := wire.Socket(os.NewFile(uintptr(ends[0]), "file socket"))
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	s := &fileServer{conn: conn, arena: shared, log: log, done: make(chan struct{}), offered: map[uint64]*os.File{}}
	if shared != nil {
		s.offered[arenaHandle] = shared.File()
	}
	go s.serve()
	return s, theirs, nil
}

// offer returns w's batch with a handle for each file that is spooled or in the arena. They are valid until withdraw.
func (s *fileServer) offer(w work) (_ *plugin.Batch, withdraw func()) {
	if len(w.batch.Files) == 0 {
		return w.batch, func() {}
	}
	files := slices.Clone(w.batch.Files)
	var handles []uint64
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, file := range files {
		if spool := w.spool(i); spool != nil {
			s.lastHandle++
			s.offered[s.lastHandle], handles = spool, append(handles, s.lastHandle)
			files[i] = file.WithoutContent()
			files[i].Handle = s.lastHandle
		} else if offset, shared := s.arena.Find(file.GetContent()); shared {
			files[i] = file.WithoutContent()
			files[i].Handle, files[i].Offset, files[i].Length = arenaHandle, offset, uint64(len(file.Content))
		}
	}
	batch := &plugin.Batch{
		Values: w.batch.Values, Places: w.batch.Places, Requests: w.batch.Requests,
		Files: files, Earlier: w.batch.Earlier, TakesPieces: w.batch.TakesPieces,
	}
	return batch, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, handle := range handles {
			delete(s.offered, handle)
		}
	}
}

func (s *fileServer) serve() {
	defer close(s.done)
	for {
		var question [wire.HandleSize]byte
		if _, err := s.conn.Read(question[:]); err != nil {
			return
		}
		if err := s.answer(question[:]); err != nil {
			return
		}
	}
}

// answer repeats the question, with the descriptor attached if there is one.
func (s *fileServer) answer(question []byte) error {
	var rights []byte
	if file, err := s.reopen(binary.LittleEndian.Uint64(question)); err != nil {
		s.log.printf("asked for a file: %v", err)
	} else {
		defer file.Close()
		rights = unix.UnixRights(int(file.Fd()))
	}
	_, _, err := s.conn.WriteMsgUnix(question, rights, nil)
	return err
}

// reopen opens an offered file anew. A duplicate would share its write access and its offset.
func (s *fileServer) reopen(handle uint64) (*os.File, error) {
	// The lock keeps the call from returning, and so its caller from closing the file.
	s.mu.Lock()
	defer s.mu.Unlock()
	file, ok := s.offered[handle]
	if !ok {
		return nil, errors.New("no call in progress has that handle")
	}
	return os.Open("/proc/self/fd/" + strconv.Itoa(int(file.Fd())))
}

func (s *fileServer) close() {
	s.conn.Close()
	<-s.done
}
