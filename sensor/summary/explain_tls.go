package summary

import "weir/reassembly/oddity"

func init() { learn(tlsMeanings) }

var tlsMeanings = map[oddity.Name]meaning{
	oddity.LinkEncrypted: lost("frames encrypted by Wi-Fi, MACsec or PPP"),
	oddity.TunnelDepth:   lost("packets inside more than 8 tunnels"),

	oddity.DNSMalformed: lost("DNS messages that could not be read to their end"),
	oddity.DNSTooLarge:  lost("DNS messages whose names expand over 32 times; the start was read"),

	oddity.TLSMalformed:     lost("TLS handshake messages that are broken or over 256 KiB"),
	oddity.TLSCertificate:   lost("certificates whose fields could not all be read"),
	oddity.TLSPlaintext:     odd("flows that began as TLS and went on as something else, which was read"),
	oddity.TLSUnknownCipher: lost("TLS connections with a known secret but a cipher that is not supported"),
	oddity.TLSUndecrypted:   lost("TLS connections with records that their secrets do not open"),
	oddity.TLSLateSecret:    lost("TLS connections whose secret came too late for their first records"),
}
