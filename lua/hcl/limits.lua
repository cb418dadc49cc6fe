--- The stated limits on HCL input. docs/limits.md lists them.
return {
  --- Bytes in one file, whether it is parsed or read by a function.
  file_size = 16 * 1024 * 1024,
  --- Names, values and marks in one file. Each takes about 100 bytes once it is parsed.
  tokens = 4000000,
  --- Levels of blocks, brackets, templates and operators inside one another.
  nesting = 100,
  --- Levels of lists and maps in a free-form block, which is what the codecs carry: DV_MOST_FREE_DEPTH.
  free_form = 64,
  --- Bytes of a string that count as one element, or as one step.
  bytes_per_element = 32,
  --- Elements in one value, counting nested ones.
  elements = 1000000,
  --- Steps for evaluating one file: this many, and more for what it takes to read the file once.
  steps = 1000000,
  --- That is this many for each token, and one for each `bytes_per_step` of one. Comments count for nothing.
  steps_per_token = 4,
  bytes_per_step = 8,
  --- Numbers lie within two to the power of plus and minus this.
  binary_exponent = 4096,
  --- Errors reported for one file.
  errors = 20,
}
