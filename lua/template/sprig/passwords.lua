--- Sprig's `derivePassword`, which is version 3 of the Master Password algorithm.
local crypto = require("core.crypto")
local values = require("template.values")

local SCOPE = "com.lyndir.masterpassword"

--- By kind, the shapes that a password may have. Each letter stands for one of CHARACTERS.
local SHAPES = {
  maximum = "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
  long = [[CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno
    CvcvnoCvccCvcv CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv
    CvccCvccnoCvcv CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc
    CvccCvcvCvccno]],
  medium = "CvcnoCvc CvcCvcno",
  short = "Cvcn",
  basic = "aaanaaan aannaaan aaannaaa",
  pin = "nnnn",
}

local CHARACTERS = {
  C = "BCDFGHJKLMNPQRSTVWXYZ",
  v = "aeiou",
  c = "bcdfghjklmnpqrstvwxyz",
  a = "AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
  n = "0123456789",
  o = "@&%?,=[]_:-+*$#!'^~;()/.",
  x = "AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
}

return function(counter, kind, password, user, site)
  local shapes = {}
  for shape in
    values.must(SHAPES[values.text(kind)], ("no kind of password is %q"):format(kind)):gmatch("%a+")
  do
    shapes[#shapes + 1] = shape
  end
  local salt = SCOPE .. (">s4"):pack(values.text(user))
  local key = values.must(require("async").await(function(wake)
    require("core.signer").scrypt(values.text(password), salt, wake)
  end))
  local seed = crypto.hmac_sha256(key, SCOPE .. (">s4I4"):pack(values.text(site), values.int(counter)))
  return (
    shapes[seed:byte(1) % #shapes + 1]:gsub("()(%a)", function(position, letter)
      local at = seed:byte(position + 1) % #CHARACTERS[letter] + 1
      return CHARACTERS[letter]:sub(at, at)
    end)
  )
end
