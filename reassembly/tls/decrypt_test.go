package tls_test

import (
	gotls "crypto/tls"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"weir/reassembly/app"
	"weir/reassembly/app/apptest"
	"weir/reassembly/oddity"
	"weir/reassembly/tls"
)

func TestCiphersDecrypt(t *testing.T) {
	long := strings.Repeat("0123456789", 4000)
	for _, c := range []cipher{
		tls13, gcm, poly, cbc,
		{gotls.VersionTLS11, gotls.TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA},
		{gotls.VersionTLS10, gotls.TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA},
	} {
		r := record(t, c, C("ask"), S(long), C("more"))
		out := read(t, r.secrets, r.all()...)
		if out.told.String() != "<C>ask<S>"+long+"<C>more" || out.Oddities != nil || out.Flow().Encrypted != 0 || out.Flow().Decrypted < 40000 {
			t.Errorf("%v: %.40q, %v, %d encrypted", c, out.told.String(), out.Oddities, out.Flow().Encrypted)
		}
		if got := out.handshake(t).Certificate; got == nil || string(got.Subject) != "C=NL, CN=shop.example" {
			t.Errorf("%v: certificate %+v", c, got)
		}
	}
}

func TestDecryptionResumesAfterAGap(t *testing.T) {
	for _, c := range []cipher{tls13, gcm, poly, cbc} {
		r := record(t, c, S("first"), S("second"), S("third"), S("fourth"), S("last"))
		size := func(known int) int {
			if c == cbc {
				return -1
			}
			return known
		}
		second, fourth := r.data[1].Text, r.data[3].Text
		for want, turns := range map[string][]apptest.Turn{
			fmt.Sprintf("<S>first<gap %d>thirdfourthlast", size(6)): {r.data[0], S(second[:9]), Lose(S(second[9:12])), S(second[12:]), r.data[2], r.data[3], r.data[4]},
			fmt.Sprintf("<S>first<gap %d>fourthlast", size(11)):     {r.data[0], Lose(S(second + r.data[2].Text)), r.data[3], r.data[4]},
			fmt.Sprintf("<S>first<gap %d>last", size(17)):           {r.data[0], S(second[:3]), Lose(S(second[3:] + r.data[2].Text + fourth[:8])), S(fourth[8:]), r.data[4]},
			"<gap -1><S>secondthird<gap -1>":                        {Lose(r.data[0]), r.data[1], r.data[2], Lose(r.data[3])},
		} {
			if out := read(t, r.secrets, slices.Concat(r.handshake, turns)...); out.told.String() != want || out.Oddities != nil {
				t.Errorf("%v: got %q, %v; want %q", c, out.told.String(), out.Oddities, want)
			}
		}
	}
}

func TestDecryptionResumesAfterALongGap(t *testing.T) {
	r := record(t, tls13, S("first"), S(strings.Repeat("x", 400<<14)), S("last"))
	for i := 1; i < len(r.data)-1; i++ {
		r.data[i].Lost = true
	}
	if got := read(t, r.secrets, r.all()...).told.String(); got != "<S>first<gap 6553600>last" {
		t.Errorf("got %q", got)
	}
}

func TestADecoyRecordDoesNotEndDecryption(t *testing.T) {
	r := record(t, tls13, C("first"), C("last"))
	out := read(t, r.secrets, slices.Insert(r.all(), len(r.handshake)+1, r.data[0])...)
	if out.told.String() != "<C>firstlast" || !slices.Equal(out.Oddities, []oddity.Name{oddity.TLSUndecrypted}) {
		t.Errorf("%q, %v", out.told.String(), out.Oddities)
	}
}

func TestALossInTheHandshakeNeedNotStopDecryption(t *testing.T) {
	for _, c := range []cipher{tls13, gcm} {
		r := record(t, c, C("ask"), S("answer"))
		flight := r.handshake[1].Text
		cut := len(flight) - 150
		turns := slices.Concat(r.handshake[:1], []apptest.Turn{S(flight[:cut]), Lose(S(flight[cut:])), Lose(r.handshake[2])}, r.handshake[3:], r.data)
		if out := read(t, r.secrets, turns...); out.told.String() != "<C>ask<S>answer" || out.handshake(t).Resumed {
			t.Errorf("%v: %q, %v", c, out.told.String(), out.Oddities)
		}
	}
}

func TestTrafficSecretsAloneSuffice(t *testing.T) {
	r := record(t, tls13, C("ask"), S("answer"))
	maps.DeleteFunc(r.secrets.known, func(name tls.Name, _ []byte) bool { return name.Label < tls.ClientTraffic })
	if out := read(t, r.secrets, r.all()...); out.told.String() != "<C>ask<S>answer" || out.Oddities != nil {
		t.Errorf("%q, %v", out.told.String(), out.Oddities)
	}
}

func TestRecordsWaitForALateSecret(t *testing.T) {
	for _, c := range []cipher{tls13, gcm} {
		r, keys := record(t, c, C("ask"), S("answer")), &secrets{supply: tls.Growing}
		stream, out := open(t, keys)
		if apptest.Play(stream, apptest.RandomCuts(7), r.all()...); stream.Done() || !stream.(app.Waiter).Waiting() || len(out.Events) != 2 {
			t.Errorf("%v is not waiting, or holds back its event", c)
		}
		keys.known = r.secrets.known
		if stream.Close(); out.told.String() != "<C>ask<S>answer" || out.Oddities != nil {
			t.Errorf("%v: %q, %v", c, out.told.String(), out.Oddities)
		}
	}
}

func TestWaitingIsBoundedAndALaterSecretOpensTheRest(t *testing.T) {
	for _, c := range []cipher{tls13, gcm} {
		for size, pause := range map[int]time.Duration{1 << 20: 0, 2 << 14: time.Minute} {
			r, keys := record(t, c, S(strings.Repeat("x", size)), S("last")), &secrets{supply: tls.Growing}
			stream, out := open(t, keys)
			apptest.Play(stream, nil, r.handshake...)
			out.Flow().Current.Time += int64(pause)
			if apptest.Play(stream, nil, r.data[:len(r.data)-1]...); stream.Held() > 16<<10 || stream.Done() {
				t.Errorf("%v holds %d bytes", c, stream.Held())
			}
			keys.known = r.secrets.known
			apptest.Play(stream, nil, r.data[len(r.data)-1])
			if out.told.String() != "<gap -1><S>last" || !slices.Equal(out.Oddities, []oddity.Name{oddity.TLSLateSecret}) || out.Flow().Encrypted < uint64(size) {
				t.Errorf("%v: %q, %v", c, out.told.String(), out.Oddities)
			}
		}
	}
}

func TestWhatCannotBeOpenedIsNamed(t *testing.T) {
	wrong := record(t, gcm, C("ask"), S("answer"))
	for _, secret := range wrong.secrets.known {
		secret[0]++
	}
	altered := record(t, tls13, S("first"), S("second"))
	altered.data[1].Text = altered.data[1].Text[:5] + strings.Repeat("x", len(altered.data[1].Text)-5)
	for r, want := range map[*recording]oddity.Name{
		wrong: oddity.TLSUndecrypted, altered: oddity.TLSUndecrypted,
		record(t, cipher{gotls.VersionTLS12, gotls.TLS_ECDHE_RSA_WITH_RC4_128_SHA}, C("ask")): oddity.TLSUnknownCipher,
	} {
		if out := read(t, r.secrets, r.all()...); !slices.Equal(out.Oddities, []oddity.Name{want}) || out.Flow().Encrypted == 0 {
			t.Errorf("got %v, want %s", out.Oddities, want)
		}
	}
}

func TestAConnectionIsDoneOnlyIfNoSecretCouldOpenIt(t *testing.T) {
	for _, c := range []cipher{tls13, gcm} {
		r := record(t, c, C("ask"), S("answer"))
		for keys, want := range map[tls.Secrets]bool{nil: true, &secrets{supply: tls.Fixed}: true, &secrets{supply: tls.Growing}: false, r.secrets: false} {
			stream, out := open(t, keys)
			if apptest.Play(stream, nil, r.handshake[:2]...); stream.Done() {
				t.Errorf("%v is done on the word of one side", c)
			}
			if apptest.Play(stream, nil, r.all()[2:]...); stream.Done() != want || len(out.Events) != 2 {
				t.Errorf("%v with %+v: done is not %v, or %d events", c, keys, want, len(out.Events))
			}
		}
	}
}

func BenchmarkDecrypt(b *testing.B) {
	for _, c := range []cipher{tls13, poly, cbc} {
		r := record(b, c, S(strings.Repeat("x", 4<<20)))
		b.Run(c.String(), func(b *testing.B) {
			b.SetBytes(4 << 20)
			for stream, out := open(b, r.secrets); b.Loop(); stream = tls.Protocol(r.secrets).Open(client, out) {
				out.told.Reset()
				apptest.Play(stream, func() int { return 1448 }, r.all()...)
			}
		})
	}
}
