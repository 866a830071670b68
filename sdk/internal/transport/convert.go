package transport

// Convert maps a list between its protobuf form and its Go form. An empty list gives nil.
func Convert[From, To any](list []From, convert func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	converted := make([]To, len(list))
	for i, element := range list {
		converted[i] = convert(element)
	}
	return converted
}
