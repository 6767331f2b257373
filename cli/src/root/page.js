// Runs one WebAuthn ceremony for the command that serves this page.

/** @typedef {{ceremony: "create" | "sign", challenge: string, credentials: string[], what: string}} Ceremony */

/** @param {string} hex */
const fromHex = (hex) => Uint8Array.from(hex.match(/../g) ?? [], (byte) => parseInt(byte, 16));

/** @param {ArrayBuffer | null} bytes */
const toHex = (bytes) => Array.from(new Uint8Array(bytes ?? []), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {Ceremony} ceremony
 * @returns {PublicKeyCredentialDescriptor[]}
 */
const known = (ceremony) => ceremony.credentials.map((id) => ({ type: "public-key", id: fromHex(id) }));

/** @param {Ceremony} ceremony */
async function create(ceremony) {
  const name = `Tenzro root, ${new Date().toISOString().slice(0, 10)}`;
  const credential = /** @type {PublicKeyCredential} */ (
    await navigator.credentials.create({
      publicKey: {
        rp: { name: "Tenzro" },
        user: { id: fromHex(ceremony.challenge), name, displayName: name },
        challenge: fromHex(ceremony.challenge),
        // ES256, or else RS256.
        pubKeyCredParams: [
          { type: "public-key", alg: -7 },
          { type: "public-key", alg: -257 },
        ],
        excludeCredentials: known(ceremony),
        authenticatorSelection: { residentKey: "preferred", userVerification: "required" },
      },
    })
  );
  const response = /** @type {AuthenticatorAttestationResponse} */ (credential.response);
  return { credential_id: toHex(credential.rawId), public_key: toHex(response.getPublicKey()) };
}

/** @param {Ceremony} ceremony */
async function sign(ceremony) {
  const credential = /** @type {PublicKeyCredential} */ (
    await navigator.credentials.get({
      publicKey: { challenge: fromHex(ceremony.challenge), allowCredentials: known(ceremony), userVerification: "required" },
    })
  );
  const response = /** @type {AuthenticatorAssertionResponse} */ (credential.response);
  const assertion = {
    authenticator_data: toHex(response.authenticatorData),
    client_data_json: toHex(response.clientDataJSON),
    signature: toHex(response.signature),
  };
  return { credential_id: toHex(credential.rawId), assertion };
}

/** @param {boolean} enabled */
function enableButtons(enabled) {
  for (const button of document.querySelectorAll("button")) button.disabled = !enabled;
}

/** @param {() => Promise<object | null>} work */
async function answer(work) {
  enableButtons(false);
  try {
    const body = JSON.stringify(await work());
    await fetch("ceremony", { method: "POST", headers: { "Content-Type": "application/json" }, body });
    element("status").textContent = "Done. Go back to your terminal.";
  } catch (error) {
    element("status").textContent = `That did not work: ${error}`;
    enableButtons(true);
  }
}

/** @type {Ceremony} */
const ceremony = await (await fetch("ceremony")).json();
element("what").textContent = ceremony.what;
element("accept").onclick = () => answer(() => (ceremony.ceremony === "create" ? create(ceremony) : sign(ceremony)));
element("decline").onclick = () => answer(async () => null);
enableButtons(true);

export {};
