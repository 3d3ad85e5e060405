package output

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"log/syslog"
	"net"
	"syscall"
)

// atomicSize is PIPE_BUF. A write up to that size is taken whole or not at all, so a reader
// that has stalled is left with no part of a line when the sensor ends.
const atomicSize = 4096

// stream is a reader at the other end of a pipe or socket. It is connected again after any error.
type stream struct {
	name    string
	connect func() (io.WriteCloser, error)
	// size is how many bytes of lines may share a write.
	size int
	out  io.WriteCloser
}

// Writer writes to out, and does not close it.
func Writer(name string, out io.Writer) Destination {
	return &stream{name: name, size: atomicSize, connect: func() (io.WriteCloser, error) { return unclosed{out}, nil }}
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

// UnixStream writes to a stream socket, which need not exist yet.
func UnixStream(path string) Destination {
	return &stream{name: path, size: atomicSize, connect: func() (io.WriteCloser, error) { return net.Dial("unix", path) }}
}

// UnixDatagrams sends each line as a datagram.
func UnixDatagrams(path string) Destination {
	return &stream{name: path, connect: func() (io.WriteCloser, error) { return net.Dial("unixgram", path) }}
}

// Syslog sends each line to the local syslog, at the facility and level that Suricata uses. path may be empty.
func Syslog(path string) Destination {
	network := "" // has the library try the usual sockets
	if path != "" {
		network = "unixgram"
	}
	return &stream{name: cmp.Or(path, "syslog"), connect: func() (io.WriteCloser, error) {
		return syslog.Dial(network, path, syslog.LOG_LOCAL0|syslog.LOG_INFO, "weir")
	}}
}

func (s *stream) Write(lines []byte) (int, error) {
	if s.out == nil {
		out, err := s.connect()
		if err != nil {
			return 0, err
		}
		s.out = out
	}
	n := cmp.Or(wholeLines(lines[:min(len(lines), s.size)]), bytes.IndexByte(lines, '\n')+1, len(lines))
	written, err := s.out.Write(lines[:n])
	if errors.Is(err, syscall.EMSGSIZE) {
		return n, errTooLong
	} else if err != nil {
		// A line that was cut off begins the next connection again.
		return wholeLines(lines[:max(written, 0)]), errors.Join(err, s.Close())
	}
	return n, nil
}

// Reopen does nothing: a reader that goes away is noticed at the next write.
func (s *stream) Reopen() error { return nil }

func (s *stream) Close() (err error) {
	if s.out != nil {
		err, s.out = s.out.Close(), nil
	}
	return err
}

func (s *stream) String() string { return s.name }
