package websocket

import (
	"strings"
	"testing"

	"weir/reassembly/app"
	"weir/reassembly/app/apptest"
	"weir/reassembly/packet"
)

var protocol = app.Protocol{Open: func(_ packet.Side, out app.Sink) app.Stream { return NewConn(out.Inner(), out) }}

func FuzzConversation(f *testing.F) {
	c, s := apptest.C, apptest.S
	apptest.Fuzz(f, func(t *testing.T, turns []apptest.Turn) { apptest.Run(t, protocol, turns...) },
		[]apptest.Turn{c("\x02\x83abcd,8x" + "\x89\x80abcd" + "\x80\x81wxyzq"), s("\x81\x05hello\x88\x00")},
		[]apptest.Turn{s("\x82\x7e\x02\x10%PDF-" + strings.Repeat("x", 500)), apptest.Lose(s("lost")), s(strings.Repeat("y", 19) + "\x82\x7f\x00\x00\x00\x00\x00\x00\x00\x02MZ")},
		[]apptest.Turn{s("\xc2\x04\xf2\x8d\x02\x00" + "\x41\x01\x00"), c("GET / HTTP/1.1\r\n\r\n")})
}

func BenchmarkMasked(b *testing.B) {
	apptest.Benchmark(b, protocol, apptest.C("\x82\xfe\xff\xffabcd,8"+strings.Repeat("x", 0xFFFF-2)))
}
