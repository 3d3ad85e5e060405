package usage

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"

	"weir/detectors/disk"
)

// A state file is fileHeader and then entries, in gob. gzip adds only its checksum and its end mark.
const (
	fileMark   = "weir host state "
	fileHeader = fileMark + "1\n"
)

// StateName is what a state file is called unless the user chooses.
const StateName = "behaviour.state"

var (
	errForeign = errors.New("not a state of hosts")
	errNewer   = errors.New("it needs a newer weir; move it away to have the hosts learnt again")
)

// Load fills an empty Memory from a file, if there is one. If it is damaged it is renamed, warn is
// told, and the Memory stays empty. A file of a later format is an error, and so is one of another kind
// unless it has StateName, which no mistyped path would.
func (m *Memory) Load(path string, warn func(line string)) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if err = m.read(bufio.NewReader(file)); err == nil {
		return nil
	}
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return err
	} else if errors.Is(err, errForeign) && filepath.Base(path) != StateName || errors.Is(err, errNewer) {
		return fmt.Errorf("%s: %w", path, err)
	}
	clear(m.hosts)
	aside := path + ".unreadable"
	warn(fmt.Sprintf("%s is damaged (%v): it is now %s, and hosts are learnt again", path, err, aside))
	return os.Rename(path, aside)
}

func (m *Memory) read(in *bufio.Reader) error {
	header := make([]byte, len(fileHeader))
	n, err := io.ReadFull(in, header)
	// A crash of the machine can leave zeros.
	switch begun := strings.TrimRight(string(header[:n]), "\x00"); {
	case strings.HasPrefix(fileHeader, begun):
	case strings.HasPrefix(begun, fileMark):
		return errNewer
	default:
		return errForeign
	}
	if err != nil {
		return err
	}
	checked, err := gzip.NewReader(in)
	if err != nil {
		return err
	}
	for decoder := gob.NewDecoder(checked); ; {
		e := &entry{}
		if err := decoder.Decode(e); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for i, s := range e.States {
			e.States[i].Bytes = m.shelf.replace(nil, s.Bytes)
		}
		m.hosts[e.Address], m.serial = e, max(m.serial, e.Seen)
	}
}

// Save replaces the file at once, so that it is whole whenever the sensor dies. It returns its size.
func (m *Memory) Save(path string) (size int64, err error) {
	err = disk.Replace(path, 0o640, func(file *os.File) error {
		err := m.write(bufio.NewWriter(file))
		size, _ = file.Seek(0, io.SeekCurrent)
		return err
	})
	return size, err
}

func (m *Memory) write(out *bufio.Writer) error {
	_, _ = out.WriteString(fileHeader) // Flush reports it
	checked, _ := gzip.NewWriterLevel(out, gzip.NoCompression)
	encoder := gob.NewEncoder(checked)
	for _, e := range m.hosts {
		if err := encoder.Encode(e); err != nil {
			return err
		}
	}
	return errors.Join(checked.Close(), out.Flush())
}
