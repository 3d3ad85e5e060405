package pe

const (
	certificateHeaderSize = 8
	maxCertificates       = 64
)

// Certificate is an entry of the certificate table. Revision 0x200 with Type 2 is an Authenticode signature.
type Certificate struct {
	Revision, Type uint16
	Content        []byte
}

// Certificates returns the first 64 entries of the certificate table, unverified.
// If the table is damaged or lies past the end of the file, whole is false.
func (f *File) Certificates() (certificates []Certificate, whole bool) {
	d := f.Directory(DirCertificate)
	if d.VirtualAddress == 0 {
		return nil, true
	}
	table := upTo(from(f.Data, int(d.VirtualAddress)), int(d.Size))
	if len(table) < int(d.Size) {
		return nil, false
	}
	for len(table) > 0 && len(certificates) < maxCertificates {
		r := fields{rest: table}
		size, revision, kind := int(r.u32())-certificateHeaderSize, r.u16(), r.u16()
		if size <= 0 || size > len(r.rest) {
			return certificates, false
		}
		certificates = append(certificates, Certificate{revision, kind, r.rest[:size]})
		table = from(r.rest, (size+7)&^7)
	}
	return certificates, true
}
