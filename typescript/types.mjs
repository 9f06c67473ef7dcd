// Writes src/api.ts from the service's own OpenAPI document. PYTHON names a Python that has Gapweight.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import openapiTS, { astToString } from "openapi-typescript";

const python = process.env.PYTHON ?? "../.venv/bin/python";
const print = "import json, gapweight.service.openapi as o; print(json.dumps(o.document()))";
const document = JSON.parse(execFileSync(python, ["-c", print], { maxBuffer: Infinity }));

// A field with a default may be left out of a request.
writeFileSync("src/api.ts", astToString(await openapiTS(document, { defaultNonNullable: false })));
