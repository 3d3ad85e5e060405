package eve

import (
	"time"

	"weir/reassembly/event"
)

func (e *Encoder) tls(t *event.TLS) {
	e.object(`,"tls":`, func() {
		if c := t.Certificate; c != nil {
			e.certificate(c)
		}
		if t.Resumed {
			e.raw(`,"session_resumed":true`)
		}
		e.word(`,"version":`, t.Version.String())
		if t.Hello != nil {
			e.clientFacts(t.Hello)
		}
		e.fingerprint(`,"ja3s":`, t.JA3SHash, t.JA3S)
	})
}

// clientHello appends the tls object of an alert that did not wait for the server.
func (e *Encoder) clientHello(h *event.ClientHello) { e.tls(&event.TLS{Hello: h}) }

func (e *Encoder) clientFacts(h *event.ClientHello) {
	e.field(`,"sni":`, h.SNI)
	e.fingerprint(`,"ja3":`, h.JA3Hash, h.JA3)
	e.field(`,"ja4":`, h.JA4)
	e.texts(`,"client_alpns":`, h.ALPN)
}

func (e *Encoder) fingerprint(key string, hash, text []byte) {
	if hash != nil {
		e.object(key, func() {
			e.field(`,"hash":`, hash)
			e.field(`,"string":`, text)
		})
	}
}

func (e *Encoder) certificate(c *event.Certificate) {
	e.field(`,"subject":`, c.Subject)
	e.field(`,"issuerdn":`, c.Issuer)
	e.field(`,"serial":`, c.Serial)
	e.field(`,"fingerprint":`, c.Fingerprint)
	e.date(`,"notbefore":`, c.NotBefore)
	e.date(`,"notafter":`, c.NotAfter)
}

// date keeps within the years that the schema allows, though 9999 is in common use.
func (e *Encoder) date(key string, t time.Time) {
	if t = t.UTC(); t.Year() > 2999 {
		t = time.Date(2999, 12, 31, 23, 59, 59, 0, time.UTC)
	}
	if t.Year() >= 1000 {
		e.Text = append(t.AppendFormat(append(append(e.Text, key...), '"'), "2006-01-02T15:04:05"), '"')
	}
}

// texts appends an array of bytes from traffic, unless it is empty.
func (e *Encoder) texts(key string, values [][]byte) {
	e.list(key, len(values), func(i int) { e.text(",", string(values[i])) })
}

// list appends an array whose elements each begin with a comma, unless it is empty.
func (e *Encoder) list(key string, count int, element func(int)) {
	if count == 0 {
		return
	}
	e.raw(key)
	start := len(e.Text)
	for i := range count {
		element(i)
	}
	e.Text[start] = '['
	e.raw("]")
}
