// Medplum's MLLP receiver, on loopback. Prints its port, then a line of JSON for each message that it read.
import net from 'node:net';
import { Hl7Connection } from '@medplum/hl7';

// Medplum's own Hl7Server would listen on every interface.
const server = net.createServer((socket) => {
  const connection = new Hl7Connection(socket);
  connection.addEventListener('message', ({ message }) => {
    const segments = message.segments.map((segment) => segment.fields.map(String));
    console.log(JSON.stringify(segments));
    connection.send(message.buildAck());
  });
  connection.addEventListener('error', () => socket.destroy());
});
server.listen(0, '127.0.0.1', () => console.log(server.address().port));
