package archive

import (
	"errors"
	"io"
	"sync"
)

// A Visitor is shown each member that is not empty. The member is valid until the visitor returns.
type Visitor func(*Member)

// Member is one file in a container.
type Member struct {
	// Name is hostile text, and may be empty.
	Name string

	// next is what has been unpacked but not written, and err what follows it.
	next   []byte
	err    error
	rest   io.Reader
	buffer *[bufferSize]byte
}

const bufferSize = 32 << 10

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// Head returns the start of the content, as much as was unpacked at once. It must come before WriteTo.
func (m *Member) Head() []byte { return m.next }

// WriteTo streams the content to w, once. With an error only its start was written, which is still worth
// inspecting but does not have the member's hash. Unless the error is w's, the budget records it.
func (m *Member) WriteTo(w io.Writer) (written int64, _ error) {
	for ; len(m.next) > 0; m.advance() {
		n, err := w.Write(m.next)
		if written += int64(n); err != nil {
			return written, err
		}
	}
	return written, m.failure()
}

// advance unpacks more. It leaves next empty only at the end.
func (m *Member) advance() {
	for m.next = nil; len(m.next) == 0 && m.err == nil; {
		var n int
		n, m.err = m.rest.Read(m.buffer[:])
		m.next = m.buffer[:n]
	}
}

func (m *Member) failure() error {
	if errors.Is(m.err, io.EOF) {
		return nil
	}
	return m.err
}

// Offer shows a member of another kind of container, such as a PDF, to visit, and charges it to the budget.
// It reports whether the budget admitted the member. If content fails with a Reason, that is the one recorded.
func (b *Budget) Offer(name string, content io.Reader, visit Visitor) bool {
	return b.offer(&Member{Name: name, rest: metered{content, b}}, visit)
}

// offerStored offers content with no copy. end is io.EOF, or the reason why there is no more.
func (b *Budget) offerStored(name string, content []byte, end error, visit Visitor) bool {
	admitted := b.offer(&Member{Name: name, next: content, err: end}, visit)
	b.bytes -= int64(len(content))
	return admitted
}

// offer charges no bytes.
func (b *Budget) offer(m *Member, visit Visitor) bool {
	if !b.admit() {
		return false
	}
	if m.rest != nil {
		m.buffer = buffers.Get().(*[bufferSize]byte)
		defer buffers.Put(m.buffer)
		m.advance()
	}
	// The end of a long name has the extension.
	if m.Name = m.Name[max(0, len(m.Name)-255):]; len(m.next) > 0 {
		visit(m)
	}
	if err := m.failure(); err != nil {
		b.fail(err)
	}
	return true
}
