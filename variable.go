package caravan

// Variables are kept among the properties, under names that no user's has, so that
// they go wherever those do: into parts, branches and replays.
const variablePrefix = "CaravanVariable:"

// Variable returns the value of one of the exchange's variables, or nil. Variables
// are like properties, except that only routes set them, and never Caravan.
func (ex *Exchange) Variable(name string) any {
	return ex.properties.get(variablePrefix+name, exactCase)
}

// SetVariable sets a variable. A nil value removes it.
func (ex *Exchange) SetVariable(name string, value any) { ex.SetProperty(variablePrefix+name, value) }
