package oddity

// The oddities of encapsulations. docs/encapsulations.md explains each.
const (
	LinkEncrypted Name = "packet.encrypted_link"
	TunnelDepth   Name = "packet.tunnel_too_deep"
)

// The oddities of DNS and TLS. docs/tls.md explains each.
const (
	DNSMalformed Name = "dns.malformed"
	DNSTooLarge  Name = "dns.too_large"

	TLSMalformed     Name = "tls.malformed_handshake"
	TLSCertificate   Name = "tls.malformed_certificate"
	TLSPlaintext     Name = "tls.plaintext"
	TLSUnknownCipher Name = "tls.unsupported_cipher"
	TLSUndecrypted   Name = "tls.decryption_failed"
	TLSLateSecret    Name = "tls.secret_too_late"
)
