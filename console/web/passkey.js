// The two WebAuthn ceremonies.

/** @param {string} hex */
const fromHex = (hex) => Uint8Array.from(hex.match(/../g) ?? [], (byte) => parseInt(byte, 16));

/** @param {ArrayBuffer | null} bytes */
const toHex = (bytes) => Array.from(new Uint8Array(bytes ?? []), (byte) => byte.toString(16).padStart(2, "0")).join("");

/**
 * @param {string[]} ids
 * @returns {PublicKeyCredentialDescriptor[]}
 */
const described = (ids) => ids.map((id) => ({ type: "public-key", id: fromHex(id) }));

/** @param {() => Promise<Credential | null>} ask */
async function ceremony(ask) {
  try {
    return /** @type {PublicKeyCredential} */ (await ask());
  } catch (cause) {
    const name = cause instanceof Error ? cause.name : "";
    if (name === "NotAllowedError") throw new Error("No passkey was confirmed, so nothing was done. Try again.", { cause });
    if (name === "InvalidStateError") throw new Error("This device already has a passkey for your root.", { cause });
    if (name === "SecurityError") throw new Error("Passkeys need a host name. Open the console by its name.", { cause });
    throw cause;
  }
}

/**
 * The node cannot work an RSA key out of a signature, and a root's first passkey is not on chain until the root has signed there.
 * @param {string} credentialId
 */
export const keptPublicKey = (credentialId) => localStorage.getItem(`passkey/${credentialId}`) ?? "";

/** @param {string[]} known */
export async function createPasskey(known) {
  const name = `Tenzro console, ${new Date().toISOString().slice(0, 16).replace("T", " ")}`;
  const random = () => crypto.getRandomValues(new Uint8Array(32));
  const credential = await ceremony(() =>
    navigator.credentials.create({
      publicKey: {
        rp: { name: "Tenzro Evidence" },
        user: { id: random(), name, displayName: name },
        challenge: random(),
        // ES256, or else RS256.
        pubKeyCredParams: [
          { type: "public-key", alg: -7 },
          { type: "public-key", alg: -257 },
        ],
        excludeCredentials: described(known),
        authenticatorSelection: { residentKey: "required", userVerification: "required" },
      },
    }),
  );
  const response = /** @type {AuthenticatorAttestationResponse} */ (credential.response);
  const made = { credential_id: toHex(credential.rawId), public_key: toHex(response.getPublicKey()) };
  localStorage.setItem(`passkey/${made.credential_id}`, made.public_key);
  return made;
}

/**
 * @param {string} challenge
 * @param {string[]} allowed With none, the person picks any passkey of this site.
 * @param {AbortSignal} [signal]
 */
export async function signWithPasskey(challenge, allowed, signal) {
  const credential = await ceremony(() =>
    navigator.credentials.get({
      signal,
      publicKey: { challenge: fromHex(challenge), allowCredentials: described(allowed), userVerification: "required" },
    }),
  );
  const response = /** @type {AuthenticatorAssertionResponse} */ (credential.response);
  const assertion = {
    authenticator_data: toHex(response.authenticatorData),
    client_data_json: toHex(response.clientDataJSON),
    signature: toHex(response.signature),
  };
  return { credential_id: toHex(credential.rawId), assertion };
}
