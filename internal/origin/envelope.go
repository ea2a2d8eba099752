package origin

import (
	"encoding/base64"
	"fmt"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/codec"
)

// HeaderEnvelope holds what a broker cannot carry: the type of the body, and all
// headers with their types.
const HeaderEnvelope = "CaravanEnvelope"

// bodyType is a header inside the envelope.
const bodyType = "CaravanBodyType"

// Pack readies a message for a broker. A body of text or bytes stays as it is.
func Pack(values *codec.Codec, ex *caravan.Exchange) error {
	body, err := values.EncodeBody(ex.Body())
	if err != nil {
		return err
	}
	inside := ex.Copy()
	inside.SetHeader(bodyType, body.Type)
	headers, err := values.EncodeHeaders(inside.Headers())
	if err != nil {
		return err
	}
	if body.Type == codec.TypeValue {
		ex.SetBody(body.Bytes)
	}
	ex.SetHeader(HeaderEnvelope, base64.StdEncoding.EncodeToString(headers))
	return nil
}

// Unpack undoes [Pack], and keeps only those other headers for which keep is true.
// It leaves alone a message that was not packed, or that it cannot read.
func Unpack(values *codec.Codec, ex *caravan.Exchange, keep func(header string) bool) error {
	if ex.Header(HeaderEnvelope) == nil {
		return nil
	}
	headers, body, err := open(values, ex)
	if err != nil {
		return fmt.Errorf("the message's envelope cannot be read: %w", err)
	}
	for name := range ex.Headers() {
		if !keep(name) {
			ex.SetHeader(name, nil)
		}
	}
	for name, value := range headers.All() {
		if name != bodyType && !keep(name) {
			ex.SetHeader(name, value)
		}
	}
	ex.SetHeader(HeaderEnvelope, nil)
	ex.SetBody(body)
	return nil
}

func open(values *codec.Codec, ex *caravan.Exchange) (headers codec.Headers, body any, err error) {
	text, _ := caravan.HeaderAs[string](ex, HeaderEnvelope)
	encoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, nil, err
	}
	if headers, err = values.DecodeHeaders(encoded); err != nil {
		return nil, nil, err
	}
	var stored codec.Body
	stored.Type, _ = headers.Get(bodyType).(string)
	if ex.Body() != nil {
		if stored.Bytes, err = caravan.BodyAs[[]byte](ex); err != nil {
			return nil, nil, err
		}
	}
	body, err = values.DecodeBody(stored)
	return headers, body, err
}
