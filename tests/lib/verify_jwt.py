"""Verifies a JWT with PyJWT against a cluster's published keys, and prints its header and claims.

Usage: verify_jwt.py JWKS_URL AUDIENCE <TOKEN
"""
import json
import sys

import jwt

url, audience = sys.argv[1:]
token = sys.stdin.read()
key = jwt.PyJWKClient(url).get_signing_key_from_jwt(token)
claims = jwt.decode(token, key.key, algorithms=["RS256"], audience=audience)
json.dump({"header": jwt.get_unverified_header(token), "claims": claims}, sys.stdout)
