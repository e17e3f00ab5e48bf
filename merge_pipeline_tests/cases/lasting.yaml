# In the form of days.yaml: ids and deletions, when the things that people match on change.

- name: a customer who changes her email keeps her id
  spec: {sources: [{name: crm, id: cid}, {name: mail}], merge: {match_on: [[email]]}}
  days:
    - files: {crm: "cid,email,name/1,ann@example.org,Ann", mail: "email,list/ann@example.org,news"}
      expect: [{is: ann, cid: "1", list: news}]
    - files: {crm: "cid,email,name/1,ann@example.net,Ann", mail: "email,list/ann@example.net,news"}
      expect: [{is: ann, cid: "1", email: ann@example.net, list: news}, {cid: null, email: ann@example.org}]

- name: an address that passes to a colleague does not take the id along
  spec: {sources: [{name: crm, id: cid}, {name: mail}], merge: {match_on: [[email]]}}
  days:
    - files: {crm: "cid,email,name/2,sales@example.org,Cy", mail: "email,list/sales@example.org,news"}
      expect: [{is: cy, name: Cy, list: news}]
    - files: {crm: "cid,email,name/2,cy@example.org,Cy/3,sales@example.org,Bob", mail: "email,list/sales@example.org,news"}
      expect: [{is: cy, name: Cy, list: null}, {is: bob, name: Bob, list: news}]
      review: [key_moved]

- name: two contacts whose emails were mixed up keep their ids when that is mended
  spec: {sources: [{name: crm, id: cid}, {name: mail}], merge: {match_on: [[email]]}}
  days:
    - files: {crm: "cid,email,name/1,cy@example.org,Ann/2,ann@example.org,Cy", mail: "email,list/ann@example.org,a/cy@example.org,c"}
      expect: [{is: ann, name: Ann}, {is: cy, name: Cy}]
    - files: {crm: "cid,email,name/1,ann@example.org,Ann/2,cy@example.org,Cy", mail: "email,list/ann@example.org,a/cy@example.org,c"}
      expect: [{is: ann, name: Ann, list: a}, {is: cy, name: Cy, list: c}]

- name: a permanent key keeps the id when an order is given another car
  spec: {fields: {vin: {permanent: true}}, sources: [{name: orders, id: order}, {name: stock}], merge: {match_on: [[vin]]}}
  days:
    - files: {orders: "order,vin/O1,V1", stock: "vin,color/V1,red"}
      expect: [{is: red, vin: V1, order: O1}]
    - files: {orders: "order,vin/O1,V2", stock: "vin,color/V1,red"}
      expect: [{is: red, vin: V1, order: null}, {is: other, vin: V2, order: O1}]

- name: a row that moves to a known entity leaves both ids where they are
  spec: {sources: [{name: orders, id: order}, {name: stock}], merge: {match_on: [[vin]]}}
  days:
    - files: {orders: "order,vin/O1,V1", stock: "vin,color/V1,red/V2,blue"}
      expect: [{is: red, vin: V1, order: O1}, {is: blue, vin: V2}]
    - files: {orders: "order,vin/O1,V2", stock: "vin,color/V1,red/V2,blue"}
      expect: [{is: red, vin: V1, order: null}, {is: blue, vin: V2, order: O1}]

- name: a lesser source that corrects its key does not take the id
  spec: {sources: [{name: registry}, {name: crm, id: cid}], merge: {match_on: [[tax]]}}
  days:
    - files: {registry: "tax,name/T12,Pine Bakery", crm: "cid,tax,name/7,T12,Elm Tools"}
      expect: [{is: pine, name: Pine Bakery, cid: "7"}]
    - files: {registry: "tax,name/T12,Pine Bakery", crm: "cid,tax,name/7,T21,Elm Tools"}
      expect: [{is: pine, name: Pine Bakery, cid: null}, {is: elm, name: Elm Tools}]

- name: a new row that was filed under the wrong key does not take the id when it is corrected
  spec: {sources: [{name: crm, id: cid}, {name: registry}], merge: {match_on: [[tax]]}}
  days:
    - files: {crm: "cid,tax,name/1,T5,Oak Motors", registry: "tax,town/T12,Bonn"}
      expect: [{is: oak, tax: T5}, {is: pine, town: Bonn}]
    - files: {crm: "cid,tax,name/1,T5,Oak Motors/7,T12,Elm Tools", registry: "tax,town/T12,Bonn"}
      expect: [{is: oak, tax: T5}, {is: pine, town: Bonn, cid: "7"}]
    - files: {crm: "cid,tax,name/1,T5,Oak Motors/7,T21,Elm Tools", registry: "tax,town/T12,Bonn"}
      expect: [{is: oak, tax: T5}, {is: pine, town: Bonn, cid: null}, {is: elm, cid: "7"}]

- name: the shop hears of the new email first, and the list never does
  spec: {sources: [{name: crm, id: cid}, {name: shop, id: account}, {name: mail}], merge: {match_on: [[email]]}}
  days:
    - files: {crm: "cid,email/1,ann@example.org", shop: "account,email/S1,ann@example.org", mail: "email,list/ann@example.org,news"}
      expect: [{is: ann, cid: "1", account: S1}]
    - files: {crm: "cid,email/1,ann@example.org", shop: "account,email/S1,ann@example.net", mail: "email,list/ann@example.org,news"}
      expect: [{is: ann, cid: "1", account: null}, {cid: null, account: S1}]
    - files: {crm: "cid,email/1,ann@example.net", shop: "account,email/S1,ann@example.net", mail: "email,list/ann@example.org,news"}
      expect: [{is: ann, cid: "1", account: S1}, {cid: null, list: news}]

- name: a phone that passes to another contact gives him neither her id nor her city
  spec: {sources: [{name: crm, id: cid}], merge: {match_on: [[email], [phone]]}}
  days:
    - files: {crm: "cid,email,phone,name,city/1,,5550101,Ann,Oslo"}
      expect: [{is: ann, name: Ann}]
    - files: {crm: "cid,email,phone,name,city/2,bob@example.org,5550101,Bob,"}
      expect: [{is: ann, name: Ann}, {is: bob, name: Bob, city: null}]
      review: [key_moved]

- name: a contact that is entered again under a new id is the same customer
  spec: {sources: [{name: crm, id: cid}], merge: {match_on: [[email]]}}
  days:
    - {files: {crm: "cid,email,name/1,ann@example.org,Ann"}, expect: [{is: ann, cid: "1"}]}
    - {files: {crm: "cid,email,name/8,ann@example.org,Ann Alder"}, expect: [{is: ann, cid: "8"}]}

- name: a row without a key keeps its id through an edit, and through a stamp that changes daily
  spec: {sources: [{name: a}], merge: {match_on: [[code]]}}
  days:
    - files: {a: "code,name,street,zip,phone,exported/,Pine School,5 Oak Avenue,60630,5550101,1 Mar/,Elm School,9 Mill Road,60612,5550102,1 Mar/,Ash School,2 Quay Lane,60699,5550103,1 Mar"}
      expect: [{is: pine, name: Pine School}, {is: elm, name: Elm School}, {is: ash, name: Ash School}]
    - files: {a: "code,name,street,zip,phone,exported/,Elm School,9 Mill Road,60612,5550102,2 Mar/,Fir School,7 Hill Street,60699,5550107,2 Mar/,Pine School,5 Oak Ave,60630,5550101,2 Mar"}
      expect: [{is: pine, street: 5 Oak Ave}, {is: elm, name: Elm School}, {is: fir, name: Fir School}]

- name: a replay undoes no deletion, and a date in the far future blocks none
  spec:
    fields: {updated: timestamp}
    sources: [{name: a, mode: changes, id: k, modified_at: updated, deleted_when: gone}]
    merge: {match_on: [[k]]}
  days:
    - files: {a: "k,updated,gone/K1,2026-03-01 09:00,false/K2,2062-03-01 09:00,false/K3,2026-03-01 09:00,false"}
      expect: [{is: one, k: K1}, {k: K2}, {k: K3}]
    - {files: {a: "k,updated,gone/K1,,true/K2,2026-03-02 09:00,true"}, expect: [{k: K3}]}
    - {files: {a: "k,updated,gone/K1,2026-03-01 09:00,false"}, expect: [{k: K3}]}
    - {files: {a: "k,updated,gone/K1,2026-03-04 09:00,false"}, expect: [{is: one, k: K1}, {k: K3}]}

- name: a feed that sends only the cells that changed
  spec: {sources: [{name: a, mode: changes, id: k, partial: true}], merge: {match_on: [[k]]}}
  days:
    - {files: {a: "k,city,notes/K1,Oslo,call first"}, expect: [{city: Oslo, notes: call first}]}
    - {files: {a: "k,city/K1,Bergen"}, expect: [{city: Bergen, notes: call first}]}

- name: a column that is renamed does not silently empty its field
  spec: {sources: [{name: a}], merge: {match_on: [[email]]}}
  days:
    - {files: {a: "email,may_email/ann@example.org,no"}, expect: [{may_email: "no"}]}
    - {files: {a: "email,MayMail/ann@example.org,no"}, fails: may_email}

- name: a source that changed its layout
  spec:
    sources: [{name: a, columns: {phone: Cell}, before: {"2026-03-02": {columns: {phone: Mobile}}}}]
    merge: {match_on: [[email]]}
  days:
    - {files: {a: "email,Mobile/ann@example.org,5550101/old@example.org,5550105"}, expect: [{is: ann, phone: "5550101"}, {is: old, phone: "5550105"}]}
    - {files: {a: "email,Cell/ann@example.org,5550102"}, expect: [{is: ann, phone: "5550102"}, {is: old, phone: "5550105"}]}

- name: one row's decimal places do not change another's computed key
  spec:
    fields: {amount: decimal}
    sources: [{name: a, compute: {k: "concat(ref, ':', amount)"}}, {name: b, compute: {k: "concat(ref, ':', amount)"}}]
    merge: {match_on: [[k]]}
  days:
    - files: {a: "ref,amount,x/A,19.99,1", b: "ref,amount,y/A,19.99,2/C,0.125,3"}
      expect: [{x: "1", y: "2"}, {y: "3"}]

- name: dummies are no keys, however they are spelt, and a run of ones is a real number
  spec:
    fields: {born: {type: date, null_values: ["1900-01-01"]}}
    sources: [{name: a}]
    merge: {match_on: [[ssn], [family, born]]}
  days:
    - files: {a: "ssn,family,born,n/000-00-0000,,,1/000-00-0000,,,2/999-99-9999,,,3/999-99-9999,,,4/XXX-XX-XXXX,,,5/XXX-XX-XXXX,,,6/,Pell,1900-01-01 00:00:00,7/,Pell,1900-01-01 00:00:00,8/11111,,,9/11111,,,10"}
      expect: [{n: "1"}, {n: "2"}, {n: "3"}, {n: "4"}, {n: "5"}, {n: "6"}, {n: "7"}, {n: "8"}, {n: "9"}]
